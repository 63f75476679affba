#include "runtime/support/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <functional>
#include <system_error>
#include <tuple>
#include <utility>

#include "opgraft/error.hpp"

namespace opgraft {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;
constexpr mode_t kPermissionBits = 0777;
constexpr int kMaxLinks = 40;

[[noreturn]] void fail(const std::string& path, std::string_view action, int code = errno) {
  throw Error(path, fmt::format("cannot {}: {}", action, std::generic_category().message(code)));
}

struct stat status_of(int descriptor, const std::string& path) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail(path, "read");
  return status;
}

int64_t modified_at(const struct stat& status) {
  constexpr uint64_t kNanoseconds = 1'000'000'000;
  return static_cast<int64_t>(static_cast<uint64_t>(status.st_mtim.tv_sec) * kNanoseconds + status.st_mtim.tv_nsec);
}

void require_regular(const struct stat& status, const std::string& path, std::string_view action) {
  if (S_ISREG(status.st_mode)) return;
  throw Error(path,
              fmt::format("cannot {}: it is {}", action, S_ISDIR(status.st_mode) ? "a folder" : "not a regular file"));
}

/// A model may keep each of thousands of tensors in a file of its own, and the usual soft limit is 1024.
void allow_more_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// Unlike `fs::canonical`, this also follows a link to a file that does not exist yet.
fs::path follow_links(const std::string& path) {
  fs::path target = path;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  fail(path, "write", ELOOP);
}

}  // namespace

std::shared_ptr<const InputFile> InputFile::open(const std::string& path) {
  if (path.find('\0') != std::string::npos) fail(path, "read", ENOENT);
  std::shared_ptr<InputFile> file(new InputFile);
  file->path_ = path;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
  file->descriptor_ = ::open(path.c_str(), kFlags);
  if (file->descriptor_ < 0 && errno == EMFILE) {
    allow_more_open_files();
    file->descriptor_ = ::open(path.c_str(), kFlags);
  }
  if (file->descriptor_ < 0) fail(path, "read");
  const struct stat status = status_of(file->descriptor_, path);
  require_regular(status, path, "read");
  file->size_ = static_cast<uint64_t>(status.st_size);
  file->modified_ = modified_at(status);
  return file;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void InputFile::read(uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail(path_, "read");
    if (count == 0) {
      check_unchanged();
      throw Error(path_, fmt::format("the file ends before byte {}", offset + into.size()));
    }
    offset += static_cast<uint64_t>(count);
    into = into.subspan(static_cast<size_t>(count));
  }
}

void InputFile::check_unchanged() const {
  const struct stat status = status_of(descriptor_, path_);
  if (static_cast<uint64_t>(status.st_size) != size_ || modified_at(status) != modified_) {
    throw Error(path_, "the file changed while it was being read");
  }
}

std::string read_file(const std::string& path) {
  const auto file = InputFile::open(path);
  std::string bytes(file->size(), '\0');
  file->read(0, bytes);
  file->check_unchanged();
  return bytes;
}

struct OutputFile::State {
  std::string path;
  fs::path target;
  /// Empty while the file has no name, which is how a killed process leaves nothing behind.
  fs::path temporary;
  int descriptor = -1;
  bool replaces = false;

  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (descriptor >= 0) close(descriptor);
    if (!temporary.empty()) unlink(temporary.c_str());
  }

  fs::path folder() const { return target.has_parent_path() ? target.parent_path() : "."; }
  std::string descriptor_path() const { return fmt::format("/proc/self/fd/{}", descriptor); }

  /// Calls `create` with names beside the target until one is free.
  void take_temporary_name(const std::function<int(const char*)>& create) {
    for (int attempt = 0;; ++attempt) {
      fs::path name = folder() / fmt::format(".opgraft-{}-{}.tmp", getpid(), attempt);
      if (create(name.c_str()) >= 0) {
        temporary = std::move(name);
        return;
      }
      if (errno != EEXIST) fail(path, "write");
    }
  }

  void create(mode_t mode) {
    descriptor = ::open(folder().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0 && errno == EMFILE) allow_more_open_files();
    if (descriptor >= 0 && access(descriptor_path().c_str(), F_OK) == 0) return;
    // Network file systems have no nameless files, and without /proc one could never be given a name.
    if (descriptor >= 0) close(descriptor);
    take_temporary_name(
        [&](const char* name) { return descriptor = ::open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode); });
  }
};

OutputFile::OutputFile(std::string path, Link link) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.target = link == Link::Follow ? follow_links(path) : fs::path(path);
  state.path = std::move(path);
  struct stat old{};
  state.replaces = stat(state.path.c_str(), &old) == 0;
  if (!state.replaces) {
    if (errno != ENOENT) fail(state.path, "write");
    state.create(kNewFileMode);
    return;
  }
  require_regular(old, state.path, "write");
  if (!fs::is_symlink(state.target) && access(state.target.c_str(), W_OK) != 0) fail(state.path, "write");
  state.create(old.st_mode & kPermissionBits);
  // Only root may give a file away, which is no reason to stop.
  std::ignore = fchown(state.descriptor, static_cast<uid_t>(-1), old.st_gid);
  std::ignore = fchown(state.descriptor, old.st_uid, static_cast<gid_t>(-1));
  set_permissions(old.st_mode);
}

OutputFile::~OutputFile() = default;

const std::string& OutputFile::path() const { return state_->path; }

void OutputFile::write_at(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(state_->descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail(state_->path, "write");
    offset += static_cast<uint64_t>(count);
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

bool OutputFile::copy_at(uint64_t offset, const InputFile& source, uint64_t source_offset, uint64_t size) {
  constexpr uint64_t kPageBytes = 4096;
  if (offset % kPageBytes != 0 || source_offset % kPageBytes != 0) return false;
#ifdef __linux__
  auto to = static_cast<off_t>(offset);
  auto from = static_cast<off_t>(source_offset);
  while (size > 0) {
    const ssize_t count = copy_file_range(source.descriptor_, &from, state_->descriptor, &to, size, 0);
    if (count <= 0) break;
    size -= static_cast<uint64_t>(count);
  }
#endif
  return size == 0;
}

void OutputFile::set_permissions(unsigned bits) {
  // Some file systems have none.
  std::ignore = fchmod(state_->descriptor, bits & kPermissionBits);
}

void OutputFile::sync() {
  if (fdatasync(state_->descriptor) != 0) fail(state_->path, "write");
}

void OutputFile::commit() {
  State& state = *state_;
  // Otherwise a power cut could leave the name on an empty file, with the old one gone.
  if (state.replaces) sync();
  if (state.temporary.empty()) {
    const auto link_as = [source = state.descriptor_path()](const char* name) {
      return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
    };
    if (link_as(state.target.c_str()) == 0) return;
    state.take_temporary_name(link_as);
  }
  // A network file system may report a full disk only now.
  if (close(std::exchange(state.descriptor, -1)) != 0) fail(state.path, "write");
  if (rename(state.temporary.c_str(), state.target.c_str()) != 0) fail(state.path, "write");
  state.temporary.clear();
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write_at(0, bytes);
  file.commit();
}

}  // namespace opgraft
