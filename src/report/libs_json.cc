#include "report/json.h"
#include "report/libs_report.h"

namespace gpuwhy {
namespace {

Json place_json(const char* key, const std::string& path, const Place& place) {
  return {{key, text_or_null(path)},
          {"found_by", place.rule == FoundBy::nothing ? Json() : Json(name_of(place.rule))},
          {"set_in", text_or_null(place.owner)}};
}

Json library_json(const ListedLibrary& library, const LibraryListing& listing) {
  const Loaded& file = library.file;
  Json json = {{"name", file.name}};
  json.update(place_json("path", file.path, file.place));
  json["real_path"] = text_or_null(library.real_path);
  json["needed_by"] = listing.libraries[file.needed_by.value_or(0)].file.path;
  json["defect"] = text_or_null(library.defect);
  for (const char* key : {"shadows", "tried"}) json[key] = Json::array();
  for (const auto& [path, place] : library.shadows)
    json["shadows"].push_back(place_json("path", path, place));
  if (file.path.empty() && file.tried) {
    for (const Place& place : *file.tried) json["tried"].push_back(place_json("folder", place.folder, place));
  }
  json["skipped"] = file.passed_over;
  return json;
}

}  // namespace

std::string libs_json(const LibraryListing& listing, const Judgement& result) {
  Json json = {{"schema", json_schema}, {"verdict", name_of(result.verdict)}, {"file", result.path}};
  for (const char* key : {"findings", "libraries", "opened_at_run_time"}) json[key] = Json::array();
  for (const Finding& finding : result.findings)
    json["findings"].push_back(finding_json(finding, result.path));
  for (size_t index = 1; index < listing.libraries.size(); ++index) {
    const ListedLibrary& library = listing.libraries[index];
    const bool is_later = listing.libraries[library.file.group].file.is_opened_at_run_time;
    json[is_later ? "opened_at_run_time" : "libraries"].push_back(library_json(library, listing));
  }
  if (!listing.bindings) return dump_json(json);
  Json& bindings = json["bindings"] = Json::array();
  for (const ListedBinding& binding : *listing.bindings) {
    bindings.push_back(
        {{"file", listing.libraries[binding.user].file.path},
         {"symbol", binding.symbol},
         {"version", text_or_null(binding.version)},
         {"weak", binding.is_weak},
         {"binds_to", binding.definer ? Json(listing.libraries[*binding.definer].file.path) : Json()}});
  }
  return dump_json(json);
}

}  // namespace gpuwhy
