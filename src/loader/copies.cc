#include "loader/copies.h"

#include <set>

#include "base/format.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/text.h"
#include "knowledge/libraries.h"

namespace gpuwhy {

CopyFinder::CopyFinder(const Process& process, size_t first) : system_(process.system()) {
  constexpr size_t most_roots = 16;
  std::vector<std::string> roots;
  std::set<const std::vector<Place>*> seen;
  for (size_t index = first; index < process.files().size(); ++index) {
    const Loaded& file = process.files()[index];
    if (!file.needed_by && file.loads() && roots.size() < most_roots)
      add_once(roots, parent_folder(file.object->file.path));
    if (!file.tried || !seen.insert(file.tried.get()).second) continue;
    for (const Place& place : *file.tried) folders_.push_back(place.folder);
  }
  folders_.insert(folders_.end(), system_.configured().begin(), system_.configured().end());
  for (const std::string_view pattern : library_folder_patterns()) add_pattern(pattern, process, roots);

  folders_.insert(folders_.end(), system_.other_folders().begin(), system_.other_folders().end());

  std::set<FileId> folder_ids;
  std::erase_if(folders_, [&](const std::string& folder) {
    const FileFacts facts = system_.tree().find(folder);
    return !facts.is_folder() || has_component(facts.path, "stubs") || !folder_ids.insert(facts.id).second;
  });
  for (std::string& folder : folders_) {
    if (contains(folder, "/..") || !folder.starts_with('/')) folder = system_.tree().find(folder).path;
  }
}

void CopyFinder::add_pattern(std::string_view pattern, const Process& process,
                             const std::vector<std::string>& roots) {
  const std::string_view start = pattern.substr(0, pattern.find('/'));
  std::vector<std::string> starts;
  if (start.empty()) starts = {""};
  if (start == "{beside}") starts = roots;
  for (const std::string& root : roots) {
    const size_t site = root.rfind("-packages");
    if (start == "{site}" && site != std::string::npos)
      add_once(starts, root.substr(0, root.find('/', site)));
  }
  if (start.starts_with('$')) {
    const auto variable = process.variables().find(start.substr(1));
    if (variable != process.variables().end() && !variable->second.empty()) starts = {variable->second};
  }
  for (const std::string& prefix : starts) {
    const std::vector<std::string> found =
        system_.tree().glob(prefix + std::string(pattern.substr(start.size())));
    // The last by name tends to be the newest.
    folders_.insert(folders_.end(), found.rbegin(), found.rend());
  }
}

std::vector<std::string> CopyFinder::copies_of(const std::string& name, const DynamicInfo& needer) const {
  std::vector<std::string> paths = system_.cached_paths(name, system_.glibc_for(needer));
  for (const std::string& folder : folders_) paths.push_back(join_path(folder, name));
  std::set<FileId> seen;
  std::erase_if(paths, [&](const std::string& path) {
    const FileFacts facts = system_.tree().find(path);
    if (!facts.is_file() || has_component(facts.path, "stubs") || !seen.insert(facts.id).second) return true;
    const SharedObject& object = system_.object(facts);
    return !object.is_sound() || !object.info.is_for_same_cpu(needer);
  });
  return paths;
}

std::vector<std::string> CopyFinder::other_numbers_of(const std::string& name) const {
  const LibraryName wanted(name);
  std::vector<std::string> paths;
  if (wanted.number.empty()) return paths;
  std::set<FileId> seen;
  for (const std::string& folder : folders_) {
    for (const std::string& path :
         system_.tree().glob(join_path(folder, formatted("lib{}.so.*", wanted.stem)))) {
      const SharedObject& object = system_.object_at(path);
      const bool is_other = object.is_sound() && object.info.soname != name && file_name(path) != name;
      if (is_other && seen.insert(object.file.id).second) paths.push_back(path);
    }
  }
  return paths;
}

}  // namespace gpuwhy
