#include "loader/process.h"

#include <unordered_set>

#include "base/lists.h"
#include "base/path.h"
#include "base/text.h"

namespace gpuwhy {
namespace {

constexpr size_t most_files = 20'000;

void append_new(const std::vector<size_t>& more, std::vector<size_t>& list) {
  std::unordered_set<size_t> seen(list.begin(), list.end());
  for (const size_t index : more) {
    if (seen.insert(index).second) list.push_back(index);
  }
}

}  // namespace

std::optional<size_t> Process::index_of(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

size_t Process::add(Loaded file) {
  if (file.object == nullptr) {
    const auto [entry, is_new] = missing_.try_emplace(file.name, files_.size());
    if (!is_new) return entry->second;
  } else {
    const auto [entry, is_new] = by_id_.try_emplace(file.object->file.id, files_.size());
    by_name_.try_emplace(file.name, entry->second);
    if (!is_new) return entry->second;
    if (!file.object->info.soname.empty()) by_name_.try_emplace(file.object->info.soname, files_.size());
    if (files_.size() >= most_files) file.defect = "the process is over the limit of 20,000 files";
  }
  file.group = file.needed_by ? files_[*file.needed_by].group : 0;
  files_.push_back(std::move(file));
  return files_.size() - 1;
}

size_t Process::require(const std::string& name, std::optional<size_t> requester) {
  if (const std::optional<size_t> index = index_of(name)) return *index;
  Loaded found = search(name, requester);
  if (found.object == nullptr && supplier_) {
    const std::optional<std::string> path = supplier_(name);
    if (path && try_file(*path, requester, found))
      found.place = {FoundBy::host, std::string(parent_folder(*path))};
  }
  return add(std::move(found));
}

void Process::load_needs_from(size_t first) {
  for (size_t index = first; index < files_.size(); ++index) {
    if (!files_[index].loads()) continue;
    for (const std::string& name : files_[index].object->info.needed) {
      const size_t needed = require(expand(name, index), index);
      if (!holds(files_[index].needs, needed)) files_[index].needs.push_back(needed);
    }
  }
}

void Process::preload(std::string_view list, FoundBy rule) {
  const std::string spaced = replace_all(list, ":", " ");
  for (const std::string_view entry : words_of(spaced)) {
    const std::string name = expand(entry, 0);
    if (index_of(name)) continue;
    Loaded found = search(name, 0);
    if (!found.loads()) {
      ignored_preloads_.emplace_back(entry);
      continue;
    }
    found.place = {rule, std::string(parent_folder(found.path)), std::string(entry)};
    files_[0].needs.push_back(add(std::move(found)));
  }
}

void Process::start(const std::string& path) {
  const SharedObject& object = system_->object_at(path);
  add({.name = path, .path = path, .object = &object, .place = {FoundBy::named}});
  is_started_ = true;
  if (object.is_sound() && !(object.info.is_program && object.info.interpreter.empty())) {
    preload(variables_["LD_PRELOAD"], FoundBy::preload);
    const std::string file = system_->tree().text_of("/etc/ld.so.preload");
    for (const std::string_view line : split(file, '\n'))
      preload(line.substr(0, line.find('#')), FoundBy::preload_file);
    load_needs_from(0);
    const std::string& interpreter = object.info.interpreter;
    if (!interpreter.empty() && !glibc_of(0).is_present) {
      const size_t absent = add({.name = interpreter, .needed_by = 0});
      files_[0].needs.push_back(absent);
    }
  }
  global_ = closure_of(0);
  globals_before_[0] = global_.size();
}

size_t Process::open(const std::string& name, std::optional<size_t> opener, Scope scope) {
  const size_t first = files_.size();
  const size_t index = require(name, opener);
  if (index == first) {
    files_[index].is_opened_at_run_time = opener.has_value();
    files_[index].group = index;
    globals_before_[index] = global_.size();
    load_needs_from(first);
  }
  if (scope == Scope::global) append_new(closure_of(index), global_);
  return index;
}

std::vector<size_t> Process::closure_of(size_t index) const {
  std::vector<size_t> closure = {index};
  std::unordered_set<size_t> seen = {index};
  for (size_t next = 0; next < closure.size(); ++next) {
    for (const size_t needed : files_[closure[next]].needs) {
      if (seen.insert(needed).second) closure.push_back(needed);
    }
  }
  return closure;
}

std::vector<size_t> Process::scope_of(size_t group) const {
  std::vector<size_t> scope(global_.begin(),
                            global_.begin() + static_cast<ptrdiff_t>(globals_before_.at(group)));
  append_new(closure_of(group), scope);
  return scope;
}

}  // namespace gpuwhy
