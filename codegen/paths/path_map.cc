#include "kiln/codegen/paths/path_map.h"

#include <algorithm>
#include <map>

#include "kiln/config/flags.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

// In a key it stands for a root. No path that a tool takes can hold it.
constexpr char kRoot = '\0';

bool ContinuesName(char c) { return IsWordCharacter(c) || c == '-' || c == '.' || c == '+'; }

}  // namespace

bool IsGeneratedName(std::string_view file) {
  constexpr size_t kLeastDigits = 32;
  const std::string_view stem = file.substr(0, file.find('.'));
  return IsRandomName(file) ||
         (stem.size() >= kLeastDigits && stem.find_first_not_of("0123456789abcdef") == stem.npos);
}

std::string WithoutFolder(std::string_view folder, Strings& roots) {
  const size_t size = folder.find_last_not_of('/') + 1;
  if (!folder.starts_with('/') || size == 0) return std::string(folder);
  roots.emplace_back(folder.substr(0, size));
  return kRoot + std::string(folder.substr(size));
}

std::string WithoutFolderOfFile(std::string_view path, Strings& roots) {
  if (!path.starts_with('/')) return std::string(path);
  const size_t slash = path.rfind('/');
  std::string rest = WithoutFolder(path.substr(0, slash), roots);
  const std::string_view name = path.substr(slash + 1);
  if (!IsGeneratedName(name)) return rest.append(path.substr(slash));
  roots.emplace_back(path);
  return (rest + kRoot).append(name.substr(std::min(name.find('.'), name.size())));
}

Strings WithoutPaths(const Strings& flags, Strings& roots) {
  Strings pieces = SplitAtPaths(flags);
  for (std::string& piece : pieces) {
    if (!piece.starts_with('/') || piece.starts_with("/dev/null")) continue;
    piece = IsFile(piece) ? WithoutFolderOfFile(piece, roots) : WithoutFolder(piece, roots);
  }
  return pieces;
}

bool IsWithin(std::string_view path, std::string_view root) {
  return path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/');
}

PathMap::PathMap(const Strings& from, const Strings& to) {
  for (size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
    const auto is_same = [&](const Move& move) { return move.from == from[i] && move.to == to[i]; };
    if (from[i].empty() || to[i].empty() || std::ranges::any_of(moves_, is_same)) continue;
    moves_.push_back({from[i], to[i]});
  }
  std::ranges::stable_sort(moves_, std::greater(),
                           [](const Move& move) { return move.from.size(); });
}

const PathMap::Move* PathMap::Find(std::string_view path) const {
  const auto found =
      std::ranges::find_if(moves_, [&](const Move& move) { return IsWithin(path, move.from); });
  return found != moves_.end() ? &*found : nullptr;
}

std::string PathMap::Path(std::string_view path) const {
  const Move* move = Find(path);
  return move != nullptr ? move->to + std::string(path.substr(move->from.size()))
                         : std::string(path);
}

bool PathMap::IsAmbiguous(const Move& move) const {
  return std::ranges::count(moves_, move.from, &Move::from) > 1;
}

std::vector<std::pair<size_t, const PathMap::Move*>> PathMap::Occurrences(
    std::string_view text) const {
  const auto has_moved_in_text = [&](const Move& move) {
    return move.from != move.to && Contains(text, move.from);
  };
  if (std::ranges::none_of(moves_, has_moved_in_text)) return {};
  std::map<size_t, const Move*> longest;
  for (const Move& move : moves_) {
    for (size_t at = text.find(move.from); at != text.npos; at = text.find(move.from, at + 1)) {
      const size_t end = at + move.from.size();
      if (end == text.size() || !ContinuesName(text[end])) longest.emplace(at, &move);
    }
  }
  std::vector<std::pair<size_t, const Move*>> found;
  for (const auto& [at, move] : longest) {
    if (found.empty() || at >= found.back().first + found.back().second->from.size()) {
      found.emplace_back(at, move);
    }
  }
  return found;
}

std::string PathMap::Text(std::string_view text) const {
  std::string mapped;
  size_t copied = 0;
  for (const auto& [at, move] : Occurrences(text)) {
    const bool follows_flag = at >= 2 && text[at - 2] == '-';
    if (at > 0 && ContinuesName(text[at - 1]) && !follows_flag) continue;
    mapped.append(text.substr(copied, at - copied)).append(move->to);
    copied = at + move->from.size();
  }
  return mapped.append(text.substr(copied));
}

const PathMap::Move* PathMap::FindInText(std::string_view text) const {
  for (const auto& [at, move] : Occurrences(text)) {
    if (move->from != move->to || IsAmbiguous(*move)) return move;
  }
  return nullptr;
}

}  // namespace kiln
