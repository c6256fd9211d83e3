// Shares a machine's cores among the compiles of all its processes.
#pragma once

#include <vector>

#include "kiln/support/file.h"

namespace kiln {

// Marks cores as taken, by names in the kernel's abstract socket namespace: there is no file, and a
// dead holder's reservation ends with it. Nothing is ever sent or received.
class CoreReservation {
 public:
  // Up to `most` of the cores that the thread may use and that nobody else has reserved. Only
  // reservations of one `family` exclude each other.
  explicit CoreReservation(int most, std::string_view family = "kiln");
  CoreReservation(const CoreReservation&) = delete;
  CoreReservation& operator=(const CoreReservation&) = delete;
  ~CoreReservation();

  // Keeps this thread and those that it starts on the reserved cores, or on one core if none was
  // free, until the reservation ends.
  void Confine();
  size_t size() const { return reserved_.size(); }

 private:
  std::vector<int> allowed_, reserved_;
  std::vector<Descriptor> names_;
  bool is_confined_ = false;
};

}  // namespace kiln
