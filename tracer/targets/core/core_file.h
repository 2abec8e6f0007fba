#pragma once

#include "tracer/targets/core/core_bytes.h"
#include "tracer/targets/core/core_notes.h"

namespace mprofiler::tracer {

// A core file by itself. As Memory, it has only the bytes that are stored in it.
class CoreFile final : public Memory {
 public:
  // One mapping. The kernel lists them all, and gcore only those that it stores.
  struct Segment {
    AddressSpan span;
    uint32_t flags = 0;    // PF_R, PF_W and PF_X
    uint64_t offset = 0;   // in the file
    uint64_t dumped = 0;   // how many bytes, from its start, were to be stored
    uint64_t present = 0;  // and how many are, which is fewer if the file is cut short
  };

  // Throws Error unless it is a core of this CPU.
  explicit CoreFile(const std::string& path);

  const CoreBytes& bytes() const { return bytes_; }
  const CoreNotes& notes() const { return notes_; }
  // Whole pages, ascending and without overlaps.
  const std::vector<Segment>& segments() const { return segments_; }
  // Null if there is none.
  const Segment* segment_at(uint64_t address) const;
  bool is_cut() const { return is_cut_; }
  // What is cut off or damaged, in whole sentences.
  const std::vector<std::string>& problems() const { return problems_; }

  size_t read_some(uint64_t address, void* bytes, size_t size) const override;

 private:
  void read_program_headers(const ElfFile& elf, uint64_t least_size);
  void drop_impossible_segments();

  CoreBytes bytes_;
  CoreNotes notes_;
  std::vector<Segment> segments_;
  std::vector<std::string> problems_;
  bool is_cut_ = false;
};

// Whether a process can have such a mapping.
bool can_be_mapping(AddressSpan span);

}  // namespace mprofiler::tracer
