// A thread's own state, for functions that a host may call as it exits.

#ifndef FUSION_SUPPORT_PERTHREAD_H
#define FUSION_SUPPORT_PERTHREAD_H

#include <pthread.h>

#include <cstddef>
#include <new>
#include <utility>

namespace fusion {

/// This thread's one `T`. A `thread_local` object would be destroyed before the
/// host's static destructors and exit handlers run; this outlasts them.
template <typename T>
T &getPerThread() {
  alignas(T) thread_local std::byte storage[sizeof(T)];
  thread_local T *object = nullptr;
  // A key's destructor runs when a thread ends, but not when the process does.
  static const pthread_key_t key = [] {
    pthread_key_t created = -1;
    pthread_key_create(&created,
                       [](void *) { std::exchange(object, nullptr)->~T(); });
    return created;
  }();
  if (!object) {
    object = new (storage) T();
    pthread_setspecific(key, object);
  }
  return *object;
}

} // namespace fusion

#endif // FUSION_SUPPORT_PERTHREAD_H
