// The two ends of the pipeline on the GPU. They compute what letterbox.rs and decode.rs do.

struct Blend {
    unsigned positions[2], weights[2];
};

struct Fit {
    size_t source_width, input_width, input_height, column_count, row_count, padding;
    const Blend *columns, *rows;
};

KERNEL letterbox(const unsigned char* source, Fit fit, unsigned char* input) {
    const unsigned x = thread() % (unsigned)fit.input_width, y = thread() / (unsigned)fit.input_width;
    if (y >= fit.input_height) return;
    unsigned char* pixel = input + 3 * (size_t)thread();
    if (x >= fit.column_count || y >= fit.row_count) {
        pixel[0] = pixel[1] = pixel[2] = fit.padding;
        return;
    }
    const Blend column = fit.columns[x], row = fit.rows[y];
    for (int colour = 0; colour < 3; colour++) {
        unsigned sum = 2;
        for (int n = 0; n < 2; n++) {
            const unsigned char* line = source + 3 * fit.source_width * row.positions[n] + colour;
            unsigned value = line[3 * column.positions[0]] * column.weights[0] + line[3 * column.positions[1]] * column.weights[1];
            sum += (value >> 4) * row.weights[n] >> 16;
        }
        pixel[colour] = sum >> 2;
    }
}

struct Tally {
    float floor, max_log_size;
    unsigned count, not_finite;
};

struct Cell {
    float corner[2], stride;
};

// Appends a record for each cell that reaches the floor: its number, its four edges, and each class's score.
KERNEL decode(Map level, size_t first_cell, const Cell* cells, Tally* tally, float* records) {
    const unsigned cell = thread(), width = level.channels;
    if (cell >= level.pixels()) return;
    const Half* raw = level.at(cell, 0);
    float best = -1e30f;
    for (unsigned n = 0; n < width; n++) {
        const float value = widen(raw[n]);
        if (!isfinite(value)) tally->not_finite = 1;
        if (n >= 5) best = fmaxf(best, value);
    }
    const float objectness = sigmoid(widen(raw[4]));
    if (!(objectness * sigmoid(best) >= tally->floor)) return;
    float* record = records + (size_t)atomicAdd(&tally->count, 1) * width;
    const auto [corner, stride] = cells[first_cell + cell];
    record[0] = first_cell + cell;
    for (int axis = 0; axis < 2; axis++) {
        const float centre = (widen(raw[axis]) + corner[axis]) * stride;
        const float half_side = expf(fminf(widen(raw[2 + axis]), tally->max_log_size)) * stride / 2;
        record[1 + axis] = centre - half_side;
        record[3 + axis] = centre + half_side;
    }
    for (unsigned n = 5; n < width; n++) record[n] = objectness * sigmoid(widen(raw[n]));
}
