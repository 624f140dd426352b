// The operations that have no filters, for one picture. The structs and enums mirror those in general.rs.

#define RANK 6

struct Strided {
    Half* address;
    size_t strides[RANK];
};

enum Join { ALONE, SUM, PRODUCT };

struct Combination {
    size_t count, dims[RANK], join;
    Strided left, right, output;
    Function function;
};

KERNEL combine(Combination c) {
    unsigned rest = thread(), left = 0, right = 0, output = 0;
    if (rest >= c.count) return;
#pragma unroll
    for (int axis = RANK - 1; axis >= 0; axis--) {
        const unsigned length = c.dims[axis];
        if (length == 1) continue;
        const unsigned at = rest % length;
        rest /= length;
        left += at * (unsigned)c.left.strides[axis];
        right += at * (unsigned)c.right.strides[axis];
        output += at * (unsigned)c.output.strides[axis];
    }
    float value = widen(c.left.address[left]);
    if (c.join == SUM) value += widen(c.right.address[right]);
    if (c.join == PRODUCT) value *= widen(c.right.address[right]);
    c.output.address[output] = narrow(c.function(value));
}

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
};

// Unlike fmaxf, it hides no NaN.
struct Larger {
    __device__ float operator()(float a, float b) const { return a > b || a != a ? a : b; }
};

// A team is one thread, a warp or a block. Each member gets the result.
template <class Merge> __device__ float merge_team(unsigned team, float own, Merge merge) {
    __shared__ float warps[BLOCK / 32];
    if (team == 1) return own;
    for (int gap = 16; gap; gap /= 2) own = merge(own, __shfl_xor_sync(~0u, own, gap));
    if (team == 32) return own;
    __syncthreads();
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = own;
    __syncthreads();
    own = warps[0];
    for (int warp = 1; warp < BLOCK / 32; warp++) own = merge(own, warps[warp]);
    return own;
}

enum Reduction { MEAN, MAX, SOFTMAX, STANDARDISE };

// Each team takes one line of `length` numbers, which lie `step` apart.
struct Lines {
    size_t reduction, team, count, length, step;
    const Half* input;
    Half* output;
};

// One member's share of a line.
struct Line {
    const Half* input;
    unsigned team, length, step;

    template <class Merge, class Term> __device__ float fold(float total, Merge merge, Term term) const {
#pragma unroll 4
        for (unsigned n = thread() % team; n < length; n += team) total = merge(total, term(widen(input[n * step])));
        return merge_team(team, total, merge);
    }

    template <class Result> __device__ void rewrite(Half* output, Result result) const {
        for (unsigned n = thread() % team; n < length; n += team) output[n * step] = narrow(result(widen(input[n * step])));
    }
};

KERNEL reduce(Lines lines) {
    const unsigned team = lines.team, length = lines.length, step = lines.step, number = thread() / team;
    if (number >= lines.count) return;
    const unsigned first = number / step * length * step + number % step;
    const Line line = {lines.input + first, team, length, step};
    auto itself = [](float x) { return x; };
    const bool by_peak = lines.reduction == MAX || lines.reduction == SOFTMAX;
    const float pivot = by_peak ? line.fold(widen(*line.input), Larger(), itself) : line.fold(0, Sum(), itself) / length;
    if (lines.reduction == SOFTMAX) {
        const float total = line.fold(0, Sum(), [&](float x) { return __expf(x - pivot); });
        line.rewrite(lines.output + first, [&](float x) { return __expf(x - pivot) / total; });
    } else if (lines.reduction == STANDARDISE) {
        const float variance = line.fold(0, Sum(), [&](float x) { return (x - pivot) * (x - pivot); }) / length;
        line.rewrite(lines.output + first, [&](float x) { return (x - pivot) * rsqrtf(variance + STANDARDISE_EPSILON); });
    } else if (thread() % team == 0) {
        lines.output[number] = narrow(pivot);
    }
}

// Matrices of `height` rows, one after another. A block makes one tile of the output.
KERNEL multiply(size_t height, Map left, Map right, Map output) {
    __shared__ float lefts[TILE][TILE], rights[TILE][TILE];
    const unsigned rows = height, depth = left.channels, columns = output.channels;
    const unsigned across = (columns + TILE - 1) / TILE, down = (rows + TILE - 1) / TILE;
    const unsigned x = threadIdx.x % TILE, y = threadIdx.x / TILE, matrix = blockIdx.x / across / down;
    const unsigned row = blockIdx.x / across % down * TILE + y, column = blockIdx.x % across * TILE + x;
    float sum = 0;
    for (unsigned start = 0; start < depth; start += TILE) {
        lefts[y][x] = row < rows && start + x < depth ? widen(*left.at(matrix * rows + row, start + x)) : 0;
        rights[y][x] = start + y < depth && column < columns ? widen(*right.at(matrix * depth + start + y, column)) : 0;
        __syncthreads();
#pragma unroll
        for (int n = 0; n < TILE; n++) sum += lefts[y][n] * rights[n][x];
        __syncthreads();
    }
    if (row < rows && column < columns) *output.at(matrix * rows + row, column) = narrow(sum);
}

// Orders every number, a NaN too, so that each rank is taken once.
__device__ unsigned sort_key(Half score) { return score & 0x8000 ? (Half)~score : score | 0x8000; }

// A warp counts the rows that outrank its own, until they are too many.
KERNEL select_rows(const Half* scores, Map rows, Map output) {
    const unsigned row = thread() / 32, member = thread() % 32, count = rows.pixels(), STRETCH = 1024;
    if (row >= count) return;
    const unsigned own = sort_key(scores[row]);
    unsigned rank = 0;
    for (unsigned start = 0; start < count; start += STRETCH) {
        unsigned ahead = 0;
#pragma unroll 8
        for (unsigned n = start + member; n < min(start + STRETCH, count); n += 32) ahead += sort_key(scores[n]) + (n < row) > own;
        rank += (unsigned)merge_team(32, ahead, Sum());
        if (rank >= output.pixels()) return;
    }
    for (unsigned n = member; n < rows.channels; n += 32) *output.at(rank, n) = *rows.at(row, n);
}

struct Sampling {
    size_t heads, level_count, per_level, levels[MAX_LEVELS][2];
    const Half *points, *weights;
    Map values, output;
};

KERNEL sample(Sampling s) {
    const unsigned channels = s.output.channels, heads = s.heads, query = thread() / channels, channel = thread() % channels;
    if (query >= s.output.pixels()) return;
    unsigned point = (query * heads + channel / (channels / heads)) * (unsigned)(s.level_count * s.per_level), first = 0;
    float sum = 0;
#pragma unroll
    for (unsigned level = 0; level < MAX_LEVELS; level++) {
        if (level == s.level_count) break;
        const unsigned width = s.levels[level][0], height = s.levels[level][1];
        for (const unsigned end = point + s.per_level; point < end; point++) {
            const float x = widen(s.points[2 * point]) * width - 0.5f, y = widen(s.points[2 * point + 1]) * height - 0.5f;
            const float weight = s.weights ? widen(s.weights[point]) : 1;
#pragma unroll
            for (int corner = 0; corner < 4; corner++) {
                const float column = floorf(x) + corner % 2, row = floorf(y) + corner / 2;
                const bool is_inside = column >= 0 && column < width && row >= 0 && row < height;
                const float value = is_inside ? widen(*s.values.at(first + (unsigned)row * width + (unsigned)column, channel)) : 0;
                sum += weight * (1 - fabsf(x - column)) * (1 - fabsf(y - row)) * value;
            }
        }
        first += width * height;
    }
    *s.output.at(query, channel) = narrow(sum);
}

// `output` has several results for each of the input's pixels.
KERNEL blend(size_t window, size_t groups, Map input, const Half* weights, Map output) {
    const unsigned channel = thread() % (unsigned)input.channels, result = thread() / (unsigned)input.channels;
    if (result >= output.pixels()) return;
    const Half* filter = weights + result * window * window * groups + channel % (unsigned)groups;
    float sum = 0;
    each_in_window(input, Place(input, result / (output.pixels() / input.pixels()), channel), window, [&](unsigned pixel, int tap) {
        sum += widen(*input.at(pixel, channel)) * widen(filter[tap * groups]);
    });
    *output.at(result, channel) = narrow(sum);
}
