#include "kiln/exec/warm/recordings.h"
#include "kiln/exec/warm/staging.h"
#include "kiln/support/wire.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

using exec::Recordings;

std::string FrameOf(int number) {
  const RecordedRequest request = {.sources = {Storing(std::to_string(number))},
                                   .seconds = 1.0 * number};
  const std::string bytes = Encode(request);
  return Frame::Encode(Frame::kRequest, Hash(bytes), bytes);
}

}  // namespace

TEST_CASE("a recording of 100,000 requests gives each once, the longest first, and in shards") {
  constexpr int kCount = 100'000;
  const Scratch folder;
  std::string bytes;
  for (int i = 1; i <= kCount; ++i) bytes += FrameOf(i);
  const std::string path = folder.Write("a", bytes + FrameOf(7));
  const Recordings all = Must(Recordings::Open({path}, {}));
  CHECK(all.size() == kCount);
  CHECK(all.warnings().empty());
  CHECK(Must(all.Read(0)).seconds == kCount);
  CHECK(Must(Recordings::Open({path}, {1, 2})).size() +
            Must(Recordings::Open({path}, {2, 2})).size() ==
        kCount);
}

TEST_CASE("a cut or a damaged byte costs one request, wherever it is") {
  const Scratch folder;
  const std::string middle = FrameOf(2);
  for (size_t at = 0; at < middle.size(); ++at) {
    std::string damaged = middle;
    damaged[at] = static_cast<char>(~damaged[at]);
    for (const std::string& part : {damaged, middle.substr(0, std::max<size_t>(at, 1))}) {
      const Recordings read =
          Must(Recordings::Open({folder.Write("a", FrameOf(1) + part + FrameOf(3))}, {}));
      CHECK(read.size() == 2);
      CHECK_HOLDS(Join(read.warnings(), ""), "is cut or damaged");
    }
  }
  CHECK_HOLDS(Failure(Recordings::Open({folder.Write("a", "some text")}, {})), "is no recording");
}

TEST_CASE("a generated file is staged inside the temporary folder, whatever its path") {
  const Scratch folder;
  const Recordings recordings = Must(
      Recordings::Open({folder.Write("a", Frame::Encode(Frame::kFile, Hash("text"), "text"))}, {}));
  const RecordedRequest request = {.sources = {Storing("1")},
                                   .options = {{"include_path", "/gone/include"}},
                                   .folder = "/gone",
                                   .roots = {"/gone/include"},
                                   .files = {{"../../../escape.h", Hash("text")}}};
  const RecordedRequest staged = Must(exec::Stage(request, recordings, {}, folder / "temp"));
  CHECK(IsFile(folder / "temp/escape.h"));
  CHECK(staged.options[0].values[0] == folder / "temp/gone/include");
}

TEST_CASE("a request for another arch keeps the form of its flags") {
  const RecordedRequest request = {
      .tool = "nvcc",
      .arguments =
          Split("-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90a,code=sm_90a -Dsm_80",
                " ")};
  CHECK(exec::Retarget(request, "sm_100a").arguments ==
        Strings{"-gencode=arch=compute_100a,code=sm_100a", "-Dsm_80"});
}

}  // namespace kiln::test
