#include <gmock/gmock.h>

#include "base/demangle.h"
#include "base/encoding.h"
#include "base/escape.h"
#include "base/host_list.h"
#include "base/phrases.h"
#include "base/process.h"
#include "base/region.h"
#include "base/side_thread.h"
#include "base/version.h"

namespace gpuwhy {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using testing::StrEq;
using testing::ThrowsMessage;

TEST(SideThread, DoesJobsInTurnAndHandsBackTheirErrors) {
  std::string done;
  SideThread thread;
  for (const char letter : {'a', 'b', 'c'}) thread.start([&done, letter] { done += letter; });
  thread.start([] { throw std::logic_error("a bad pattern"); });
  EXPECT_THROW(thread.wait(), std::logic_error);
  EXPECT_EQ(done, "abc");
}

TEST(ByteView, NamesTheStructureAndItsPlaceInTheFile) {
  const ByteView view("abcdef", "header", 0x100);
  EXPECT_EQ(view.u16(1), 0x6362);
  EXPECT_THAT([&] { view.slice(2, 4, "record").u32(1); },
              ThrowsMessage<FormatError>(StrEq("record at offset 0x103: needs 4 bytes, but only 3 remain")));
  EXPECT_THROW(view.slice(2, ~uint64_t{0}, "record"), FormatError);
  EXPECT_THROW(view.c_string(0), FormatError);
}

TEST(HostList, IsSpeltAsSlurmDoes) {
  EXPECT_EQ(host_list({"gpu10", "gpu9", "gpu12", "login"}), "gpu[9-10,12],login");
  EXPECT_EQ(host_list({"n099", "n100", "n1", "r1n2"}), "n[1,099-100],r1n2");
  EXPECT_EQ(host_list({}), "");
}

TEST(Version, ComparesAsIntegersAndKeepsItsSpelling) {
  EXPECT_GT(Version::parse("570.124.06"), Version::parse("570.26"));
  EXPECT_EQ(Version::parse("570.124.06")->text(), "570.124.06");
  EXPECT_FALSE(Version(525).is_surely_older_than(*Version::parse("525.60.13")));
  for (const char* text : {"", "1.", "1.2.3.4", "-1", "1e3", "99999999999"})
    EXPECT_FALSE(Version::parse(text)) << text;
}

TEST(Phrases, Numbers) {
  EXPECT_EQ(count_of(1'002'003, "unit"), "1,002,003 units");
  EXPECT_EQ(size_text(999'999), "1.0 MB");
  EXPECT_EQ(size_text(541'595'600), "542 MB");
}

TEST(Escape, KeepsTextAndDefusesTheRest) {
  EXPECT_EQ(printable("größe 核"), "größe 核");
  EXPECT_EQ(printable("a\33[m\n\xC2\x9B\xFF"), R"(a\x1b[m\x0a\xc2\x9b\xff)");
  EXPECT_EQ(printable("\xE0\x80\x9B"), R"(\xe0\x80\x9b)");
}

TEST(Escape, TheShellReadsAWordBackUnchanged) {
  if (runs_on_windows()) GTEST_SKIP() << "needs a POSIX shell";
  for (const std::string word : {"plain", "", "a b", "it's $(false) `x` \\ \"", "\33'\\"}) {
    std::string echoed = "nothing";
    run_child({"/bin/bash", "-c", "printf '%s\\n' " + shell_word(word)}, {}, 60s, [&](std::string_view line) {
      echoed = line;
      return true;
    });
    EXPECT_EQ(echoed, word);
  }
}

TEST(Encoding, ColoursAreDropped) {
  EXPECT_EQ(decode_text("\33[1;31m.version\33[0m\33[K \33["), ".version \33[");
}

TEST(Encoding, SurrogatePairs) { EXPECT_EQ(decode_text("\xFF\xFE\xE9\0\x3D\xD8\x80\xDE"sv), "é🚀"); }

TEST(Demangle, OrdinaryAndRenamedKernels) {
  EXPECT_EQ(demangle("_ZN5image4blurILi1EEEvPi"), "void image::blur<1>(int*)");
  EXPECT_EQ(demangle("i"), "i");
  EXPECT_EQ(demangle("__nv_static_5__ab_c__Z4stepPi"), "step(int*)");
}

TEST(Demangle, ANameTooLongToSpellKeepsItsStart) {
  EXPECT_EQ(demangle("_ZN2at6native6kernelI" + std::string(2000, 'i') + "EEvv"), "at::native::kernel<...>");
  // Each argument doubles the one before it.
  std::string symbol = "_Z1f1a1bIS_S_E";
  for (const char last : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXY"))
    symbol += std::string("S0_IS") + last + "_S" + last + "_E";
  EXPECT_EQ(demangle(symbol), "f(...)");
}

TEST(Process, ATimeOutKillsTheChildsOwnChildren) {
  if (runs_on_windows()) GTEST_SKIP() << "needs a POSIX shell";
  std::string grandchild;
  const ChildExit exit = run_child({"/bin/sh", "-c", "sleep 600 & echo $!; wait"}, process_environment(), 1s,
                                   [&](std::string_view line) {
                                     grandchild = line;
                                     return true;
                                   });
  EXPECT_EQ(exit.how, ChildExit::How::timed_out);
  const std::string wait_until_dead =
      "while grep -qs '^State:.[^Z]' /proc/" + grandchild + "/status; do sleep 0.1; done";
  EXPECT_EQ(run_child({"/bin/sh", "-c", wait_until_dead}, process_environment(), 30s, {}).how,
            ChildExit::How::finished);
}

}  // namespace
}  // namespace gpuwhy
