#include <algorithm>

#include "base/escape.h"
#include "base/file.h"
#include "base/format.h"
#include "base/text.h"
#include "binary/host_code.h"
#include "binary/reader.h"
#include "cli/output.h"
#include "cli/status_line.h"
#include "cli/system_view.h"
#include "examine/snapshot.h"
#include "knowledge/gpu_names.h"
#include "knowledge/projects.h"
#include "machine/described.h"
#include "machine/probe.h"
#include "report/check_report.h"
#include "rules/reading_plan.h"
#include "rules/whole.h"

namespace gpuwhy {
namespace {

// As in --gpu RTX 3090, where the shell makes 3090 a path.
bool lacks_quotes(const CheckOptions& options) {
  return options.paths.size() > 1 && options.python.empty() && options.system.root.empty() &&
         std::ranges::any_of(options.paths,
                             [](const std::string& path) { return !is_folder(path) && !open_file(path); });
}

// As in --gpu 4070 ti, which names a GPU even without its last word.
std::optional<std::string> name_with_stray_word(const std::string& gpu, const CheckOptions& options) {
  for (const std::string& path : options.paths) {
    const std::string name = formatted("{} {}", gpu, path);
    if (lacks_quotes(options) && !is_folder(path) && !open_file(path) && find_gpu(gpu) && find_gpu(name))
      return name;
  }
  return std::nullopt;
}

Result<std::vector<Machine>> describe_machines(const CheckOptions& options, const Environment& variables) {
  if (options.gpus.empty() && options.driver)
    return failure("--driver describes a machine, so it needs --gpu too");
  if (!options.gpus.empty() && options.loads)
    return failure("--load asks this machine's driver, so it cannot go with --gpu");
  std::optional<Driver> driver;
  if (options.driver) {
    const Result<Driver> described = describe_driver(*options.driver);
    if (!described) return failure(described.error());
    driver = *described;
  }
  std::vector<Machine> machines;
  for (const std::string& gpu : options.gpus) {
    if (const std::optional<std::string> name = name_with_stray_word(gpu, options))
      return failure(formatted("put a name that has spaces in quotes: --gpu \"{}\"", *name));
    Result<Machine> machine = describe_machine(gpu, driver, variables);
    if (!machine)
      return failure(machine.error() + (lacks_quotes(options)
                                            ? "\n  Put a name that has spaces in quotes: --gpu \"RTX 3090\""
                                            : ""));
    machines.push_back(*std::move(machine));
  }
  return machines;
}

class Check {
 public:
  Check(const CheckOptions& options, std::vector<Machine> described, const Environment& variables)
      : options_(options),
        machines_(std::move(described)),
        helper_(helper_setup(variables, options.timeout_seconds)) {
    report_.lists_everything = options.is_strict;
  }

  void begin(const std::string& path) { status_.begin(formatted("reading {}", file_name(path))); }

  void add(const Subject& subject, const FileTree& tree) {
    if (subject.unreadable) {
      add_unreadable(subject.path, *subject.unreadable);
      return;
    }
    if (depends_on_machine(subject)) machines();
    // By file, then machine, then GPU. One file is read at a time, so that memory does not grow with their
    // number.
    std::vector<std::vector<std::vector<Judgement>>> judged;
    for (const SubjectFile& file : subject.files) {
      const Result<Region> bytes = tree.open(file.path);
      Result<Program> program = bytes ? read_program(*bytes, file.path) : failure(bytes.error());
      if (!program && subject.kind == Subject::Kind::file && file.is_own) {
        add_unreadable(subject.path, program.error());
        return;
      }
      if (program) read_facts(*program, file);
      judged.push_back(program
                           ? judge_everywhere(*program, subject)
                           : decltype(judged)::value_type{{judge_unreadable(file.path, program.error())}});
    }
    for (size_t machine = 0; machine < std::max<size_t>(1, machines_.size()); ++machine) {
      std::vector<std::vector<Judgement>> files;
      files.reserve(judged.size());
      for (auto& file : judged) files.push_back(file.size() > 1 ? std::move(file[machine]) : file.front());
      std::ranges::move(
          judge_whole(subject, machines_.empty() ? Machine() : machines_[machine], files, judge_options()),
          std::back_inserter(report_.results));
    }
  }

  ExitStatus finish() {
    status_.pause();
    const bool has_nothing_else = report_.results.size() == 1 && has_unreadable_argument_;
    if (has_unreadable_argument_ && (has_nothing_else || options_.as_json)) complain_of_unreadable();
    if (options_.as_json) {
      print(check_json(report_));
    } else if (!has_nothing_else) {
      print_text([&](Terminal& out) { write_check_text(report_, out); });
    }
    return has_unreadable_argument_ ? ExitStatus::bad_input
                                    : exit_status_for(report_.verdict(), options_.is_strict);
  }

 private:
  // The driver takes a tenth of a second to start, so it is not asked until a file needs it.
  const std::vector<Machine>& machines() {
    if (machines_.empty()) {
      status_.begin("asking the driver");
      machines_.push_back(probe_machine(helper_));
    }
    return machines_;
  }

  void read_needed_symbols(Program& program, const SubjectFile& file) {
    if (program.units.empty()) return;
    const auto plan =
        !file.is_own && is_vendor_library(program.soname) ? fewest_images_to_read : images_to_read;
    read_symbols(program, options_.is_strict ? every_image(program, Depth::whole) : plan(program, machines()),
                 status_.begin(formatted("reading {}", file_name(program.path))));
  }

  void read_facts(Program& program, const SubjectFile& file) {
    begin(program.path);
    read_host_code(program);
    read_needed_symbols(program, file);
    find_unregistered_kernels(program);
    // Loose units decide nothing in a file that has others, and finding them means searching all its data.
    if (!program.has_registered_kernels() || options_.loads) {
      add_loose_units(program);
      read_needed_symbols(program, file);
    }
  }

  JudgeOptions judge_options() const {
    JudgeOptions options{.is_strict = options_.is_strict};
    for (const Machine& machine : machines_) {
      for (const Gpu& gpu : machine.gpus) options.other_gpus.push_back(gpu.capability);
    }
    return options;
  }

  std::vector<std::vector<Judgement>> judge_everywhere(const Program& program, const Subject& subject) {
    if (!uses_cuda(program)) return {judge(program, Machine())};
    machines();
    JudgeOptions options = judge_options();
    if (options_.loads && subject.is_on_this_machine) {
      options.observe_loads = [&](const Gpu& gpu) {
        return load_units(helper_, program, gpu,
                          status_.begin(formatted("loading {}", file_name(program.path))));
      };
    }
    std::vector<std::vector<Judgement>> judgements;
    for (const Machine& machine : machines_)
      judgements.push_back(judge(program, as_seen_by(subject, machine), options));
    return judgements;
  }

  void add_unreadable(const std::string& path, const std::string& why) {
    has_unreadable_argument_ = true;
    report_.results.push_back(judge_unreadable(path, why));
  }

  void complain_of_unreadable() const {
    for (const Judgement& result : report_.results) {
      if (!result.findings.empty() && result.findings.front().id == "input.unreadable")
        complain(printable(result.findings.front().message));
    }
  }

  const CheckOptions& options_;
  std::vector<Machine> machines_;
  HelperSetup helper_;
  CheckReport report_;
  bool has_unreadable_argument_ = false;
  StatusLine status_;
};

}  // namespace

ExitStatus run_check(const CheckOptions& options) {
  Result<SystemView> view = SystemView::open(options.system);
  if (!view) return wrong_usage(view.error(), options.as_json);
  Result<std::vector<Machine>> described = describe_machines(options, view->setup.overrides);
  if (!described) return wrong_usage(described.error(), options.as_json);

  view->setup.is_for_elsewhere = !options.gpus.empty();
  if (!options.machine.empty()) {
    Result<Machine> machine = load_snapshot(options.machine);
    if (!machine) return refuse(machine.error(), true, options.as_json);
    // The variables were in force when the driver was asked, so only those that rules read can still be
    // changed.
    for (const auto& [name, value] : view->setup.overrides) machine->variables[name] = value;
    described->push_back(*std::move(machine));
    view->setup.shell.erase("LD_LIBRARY_PATH");
    view->setup.shell.erase("LD_PRELOAD");
    view->setup.has_no_system = options.system.root.empty();
  }
  Check check(options, *std::move(described), view->setup.overrides);
  Survey survey(*view->tree, view->setup,
                [&](const Subject& subject, const FileTree& tree) { check.add(subject, tree); });
  if (!options.python.empty()) {
    check.begin(options.python);
    survey.add_python(contains(options.python, "/") ? view->inside(options.python) : options.python,
                      options.paths);
  }
  for (const std::string& path : options.python.empty() ? options.paths : std::vector<std::string>()) {
    check.begin(path);
    survey.add_path(view->inside(path));
  }
  return check.finish();
}

}  // namespace gpuwhy
