#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "opgraft/text.hpp"

namespace opgraft {

/// A regular file held open for positioned reads, from any thread. It is never mapped: a mapping costs resident
/// memory and dies with SIGBUS when the file shrinks. Failures throw `Error` with the path and the cause.
class InputFile {
 public:
  static std::shared_ptr<const InputFile> open(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  void read(uint64_t offset, std::span<char> into) const;
  /// Throws if the file was written to since it was opened.
  void check_unchanged() const;

 private:
  friend class OutputFile;
  InputFile() = default;

  std::string path_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
  int64_t modified_ = 0;
};

/// A file that appears under its name only on `commit`. Until then whatever has that name stays whole, and
/// destroying the object leaves nothing behind.
class OutputFile {
 public:
  /// What to do when `path` is a symbolic link: replace the file that it leads to, or the link itself.
  enum class Link : uint8_t { Follow, Replace };

  /// Refuses to replace anything but a regular file that may be written to, and keeps that file's permissions.
  explicit OutputFile(std::string path, Link link = Link::Follow);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& path() const;
  /// Safe to call from several threads for different ranges.
  void write_at(uint64_t offset, std::string_view bytes);
  /// Has the system copy whole pages, which some file systems do by sharing them. After false, write the bytes instead.
  bool copy_at(uint64_t offset, const InputFile& source, uint64_t source_offset, uint64_t size);
  /// As `chmod` takes them.
  void set_permissions(unsigned bits);
  /// Waits until the bytes are on the disk. `commit` does so itself when it replaces a file.
  void sync();
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opgraft
