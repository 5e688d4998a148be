#pragma once

#include <list>
#include <mutex>

namespace lamella {

/// Lends out objects that are costly to make. It grows to the most that were ever on loan at once, and
/// from then on allocates nothing.
template <typename T> class Pool {
public:
  class Loan {
  public:
    /// Takes the object that came back last, whose memory is the warmest, or else calls `make`.
    template <typename Make> Loan(Pool &pool, Make make) : pool(pool) {
      if (std::scoped_lock lock(pool.mutex); !pool.idle.empty())
        held.splice(held.begin(), pool.idle, pool.idle.begin());
      if (held.empty())
        held.push_back(make());
    }
    ~Loan() {
      std::scoped_lock lock(pool.mutex);
      pool.idle.splice(pool.idle.begin(), held);
    }
    Loan(const Loan &) = delete;
    Loan &operator=(const Loan &) = delete;

    T &operator*() { return held.front(); }

  private:
    Pool &pool;
    std::list<T> held;
  };

private:
  std::mutex mutex;
  std::list<T> idle;
};

} // namespace lamella
