/* Holds src/device/hip/api.h against HIP's own headers. If this compiles, they agree. */
#include <cstddef>
#include <type_traits>

/* This leaves out the templates that C++ has under some of the names. */
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include "device/hip/api.h"

#define SAME_VALUE(ours, theirs, value) static_assert(int(ours) == int(theirs), #theirs);
EACH_HIP_CONSTANT(SAME_VALUE)

/* Their type as api.h writes it. */
template <class T, class = void> struct plain {
    using type = T;
};
template <class T> using plain_t = typename plain<T>::type;
template <class T> struct plain<T, std::enable_if_t<std::is_enum_v<T>>> {
    static_assert(sizeof(T) == sizeof(int));
    using type = int;
};
template <class T> struct plain<T *> {
    using type = std::conditional_t<std::is_class_v<plain_t<T>>, void *, plain_t<T> *>;
};
template <class Result, class... Parameters> struct plain<Result(Parameters...)> {
    using type = plain_t<Result>(plain_t<Parameters>...);
};

#define SAME_BYTES(theirs, ours)                                                                   \
    static_assert(sizeof(theirs) == sizeof(ours) && alignof(theirs) == alignof(ours));             \
    template <> struct plain<theirs> {                                                             \
        using type = ours;                                                                         \
    };                                                                                             \
    template <> struct plain<theirs *> {                                                           \
        using type = ours *;                                                                       \
    };
SAME_BYTES(hipIpcMemHandle_t, hip_handle)
SAME_BYTES(hipUUID, hip_uuid)

template <class Ours, class Theirs> constexpr bool agrees(Theirs *)
{
    return std::is_same_v<plain_t<Theirs>, Ours>;
}

#define SAME_TYPE(result, name, ...) static_assert(agrees<result(__VA_ARGS__)>(name), #name);
EACH_HIP_FUNCTION(SAME_TYPE)
#if HIP_VERSION >= 50500000
EACH_NEWER_HIP_FUNCTION(SAME_TYPE)
#endif

SAME_TYPE(int, hipGetDeviceProperties, void *, int)
static_assert(sizeof(hipDeviceProp_t) <= HIP_PROPERTIES_ROOM);
static_assert(offsetof(hipDeviceProp_t, gcnArchName) ==
              (HIP_VERSION_MAJOR >= 6 ? HIP_NEW_ARCHITECTURE_AT : HIP_OLD_ARCHITECTURE_AT));
static_assert(hipIpcMemLazyEnablePeerAccess == HIP_OPEN_LAZILY ||
              (HIP_VERSION_MAJOR == 5 && hipIpcMemLazyEnablePeerAccess == 0));

/* The lists of strings are const in some versions, and not in others. */
template <class Names>
constexpr bool creates =
    agrees<int(void **, const char *, const char *, int, Names, Names)>(hiprtcCreateProgram);
template <class Names>
constexpr bool compiles = agrees<int(void *, int, Names)>(hiprtcCompileProgram);
static_assert(creates<const char **> || creates<const char *const *>);
static_assert(compiles<const char **> || compiles<const char *const *>);
SAME_TYPE(int, hiprtcGetProgramLogSize, void *, size_t *)
SAME_TYPE(int, hiprtcGetProgramLog, void *, char *)
SAME_TYPE(int, hiprtcGetCodeSize, void *, size_t *)
SAME_TYPE(int, hiprtcGetCode, void *, char *)
SAME_TYPE(int, hiprtcDestroyProgram, void **)
SAME_TYPE(const char *, hiprtcGetErrorString, int)

int main()
{
    return (void *)hipStreamPerThread != HIP_PER_THREAD_STREAM;
}
