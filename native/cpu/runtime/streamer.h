#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "cpu/runtime/bytes.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu::PYOPS_ISA {

// Writes consecutive bytes past the caches. Such stores pay only in whole cache lines, so bytes
// wait in a buffer until their line is complete.
class Streamer {
 public:
  // The largest piece, and how many bytes after its end it may spoil.
  static constexpr int64_t kRoomBytes = std::max(kStreamPieceBytes, 16 * kChunkCells);
  static constexpr int64_t kSlackBytes = kCacheLineBytes;

  Streamer() = default;
  Streamer(const Streamer&) = delete;

  ~Streamer() {
    if (line_ == 0) return;
    write_rest();
#ifdef __x86_64__
    _mm_sfence();  // nothing else orders these stores before the end of the task
#endif
  }

  // Says where the next bytes go.
  PYOPS_INLINE void seek(char* to) {
    const auto address = reinterpret_cast<uintptr_t>(to);
    if (address == line_ + held_) return;
    write_rest();
    held_ = skipped_ = address % kCacheLineBytes;
    line_ = address - held_;
  }

  // Room for the next bytes, aligned as their destination is.
  PYOPS_INLINE char* piece() { return buffer_ + held_; }

  // Takes the first bytes of piece().
  __attribute__((noinline)) void commit(int64_t bytes) {
    const int64_t total = held_ + bytes;
    const int64_t whole = total - total % kCacheLineBytes;
    held_ = total - whole;
    if (whole == 0) return;
    int64_t at = 0;
    if (skipped_ > 0) {
      copy_few_bytes(target(skipped_), buffer_ + skipped_, kCacheLineBytes - skipped_);
      at = kCacheLineBytes;
      skipped_ = 0;
    }
    char* const to = target(0);
    for (; at < whole; at += kCacheLineBytes) stream_line(to + at, buffer_ + at);
    std::memcpy(buffer_, buffer_ + whole, kCacheLineBytes);
    line_ += whole;
  }

  // Takes a cache line's worth of bytes or more from elsewhere.
  void copy(const char* from, int64_t bytes) {
    std::memcpy(piece(), from, kCacheLineBytes);
    int64_t at = kCacheLineBytes - held_;
    commit(at);
    char* to = target(0);
    const bool bypasses = reads_past_caches();
    for (; at + kCacheLineBytes <= bytes; at += kCacheLineBytes, to += kCacheLineBytes) {
      bypasses ? __builtin_prefetch(address_after(from, at + kBypassingPrefetchBytes), 0, 0)
               : __builtin_prefetch(address_after(from, at + kStreamPrefetchBytes));
      stream_line(to, from + at);
    }
    line_ = reinterpret_cast<uintptr_t>(to);
    held_ = bytes - at;
    if (held_ > 0) copy_few_bytes(buffer_, from + at, held_);
  }

 private:
  char* target(int64_t offset) const { return reinterpret_cast<char*>(line_ + offset); }

  __attribute__((noinline)) void write_rest() {
    if (held_ > skipped_) copy_few_bytes(target(skipped_), buffer_ + skipped_, held_ - skipped_);
  }

  static PYOPS_INLINE void stream_line(char* to, const char* from) {
    for (int k = 0; k < kCacheLineBytes; k += kVectorBytes) {
#if defined(__AVX2__)
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to + k), load<__m256i>(from + k));
#elif defined(__x86_64__)
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + k), load<__m128i>(from + k));
#else
      store(to + k, load<ByteVector>(from + k));
#endif
    }
  }

  // buffer_[0] stands for the address line_. Bytes [skipped_, held_) wait to be written.
  uintptr_t line_ = 0;
  int64_t skipped_ = 0;
  int64_t held_ = 0;
  alignas(kCacheLineBytes) char buffer_[kCacheLineBytes + kRoomBytes + kSlackBytes];
};

}  // namespace pyops::cpu::PYOPS_ISA
