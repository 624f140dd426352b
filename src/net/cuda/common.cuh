// Shared by all kernels. The structs mirror those in kernels.rs. Conversions are PTX, so no header is needed.

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)
#define EACH(i) _Pragma("unroll") for (int i = 0; i < GROUP; i++)

typedef unsigned short Half;

__device__ float widen(Half value) {
#if BF16
    return __uint_as_float((unsigned)value << 16);
#else
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value));
    return wide;
#endif
}

__device__ Half narrow(float value) {
    Half half;
#if BF16
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(value));
#else
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
#endif
    return half;
}

// The channels that one thread handles.
struct Group {
    float v[GROUP];
    __device__ float& operator[](int i) { return v[i]; }
};

union Packed {
    uint4 bits;
    Half half[GROUP];
};

__device__ Group floats(const float* from) {
    float4 a = ((const float4*)from)[0], b = ((const float4*)from)[1];
    return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

struct Map {
    Half* address;
    size_t pitch, images, height, width, channels;

    __device__ unsigned pixels() const { return (unsigned)images * (unsigned)height * (unsigned)width; }
    __device__ unsigned groups() const { return ((unsigned)channels + GROUP - 1) / GROUP; }
    __device__ Half* at(unsigned pixel, unsigned channel) const { return address + pixel * pitch + channel; }
    __device__ bool holds(int y, int x) const { return (unsigned)y < (unsigned)height && (unsigned)x < (unsigned)width; }

    __device__ unsigned number(int image, int y, int x) const {
        return (image * (unsigned)height + y) * (unsigned)width + x;
    }

    __device__ Group load(unsigned pixel, unsigned channel) const {
        Packed packed = {*(const uint4*)at(pixel, channel)};
        Group group;
        EACH(i) group[i] = widen(packed.half[i]);
        return group;
    }

    __device__ void store(unsigned pixel, unsigned channel, Group group) const {
        Packed packed;
        EACH(i) packed.half[i] = narrow(group[i]);
        *(uint4*)at(pixel, channel) = packed.bits;
    }
};

__device__ unsigned thread() { return blockIdx.x * BLOCK + threadIdx.x; }

// A pixel of a map, and a group of its channels.
struct Place {
    unsigned pixel, channel;
    int image, y, x;

    __device__ Place(const Map& map, unsigned pixel, unsigned channel) : pixel(pixel), channel(channel) {
        unsigned line = pixel / (unsigned)map.width;
        x = pixel - line * (unsigned)map.width;
        image = line / (unsigned)map.height;
        y = line - image * (unsigned)map.height;
    }
};

// Declares `at`, this thread's place, in a kernel with one thread for each group of a map.
#define PLACE_IN(map)                                                         \
    Place at(map, thread() / map.groups(), thread() % map.groups() * GROUP); \
    if (at.pixel >= map.pixels()) return

__device__ float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }

// An activation, as in module.rs. None of them hides a NaN.
struct Function {
    enum { NONE, SILU, CLAMP, GELU, SIGMOID, LOG, AFFINE };
    size_t kind;
    float a, b;

    // Only these kinds follow a convolution.
    __device__ float fused(float x) const {
        if (kind == SILU) return x * sigmoid(x);
        return kind == NONE ? x : x < a ? a : x > b ? b : x;
    }

    __device__ float fused_slope(float x) const {
        if (kind != SILU) return kind == NONE || (x > a && x < b);
        const float gate = sigmoid(x);
        return gate * (1 + x * (1 - gate));
    }

    __device__ float operator()(float x) const {
        switch (kind) {
            case GELU: return x * normcdff(x);
            case SIGMOID: return sigmoid(x);
            case LOG: return logf(x);
            case AFFINE: return a * x + b;
            default: return fused(x);
        }
    }
};
