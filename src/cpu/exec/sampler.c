// Texture sampling, with the hardware's fixed-point filter.
//
// A filter's weights are whole 256ths that add up to one. The hardware deals them out by halving:
// between mipmap levels, then along z, x and y, rounding at each step. The order and the roundings
// here give the weights that an H200 gave at 600 random points, in volumes and in mipmaps.
#include "cpu/exec/sampler.h"

#include "cpu/exec/number.h"

#include <math.h>

enum { WEIGHT_BITS = 8, WHOLE = 1 << WEIGHT_BITS, CUBE_FACES = 6, BORDER = -1 };

typedef struct {
    uint64_t address;
    size_t extent[3], pitches[3];
} Level;

// The texels around a point: the first on each axis, and the share of the second.
typedef struct {
    int64_t first[3];
    unsigned fraction[3];
} TexelFootprint;

static Level find_level(const Sample *sample, unsigned number) {
    const Texture *texture = sample->texture;
    Level level = {
        texture->address,
        {texture->extent[0], texture->extent[1], texture->extent[2]},
        {texture->channels * texture->channel_bytes, texture->row_pitch, texture->slice_pitch}};
    if (number == 0) return level;
    level.address = texture->smaller_levels[number - 1];
    for (unsigned axis = 0; axis < sample->dimensions; axis++)
        level.extent[axis] = level.extent[axis] >> number ? level.extent[axis] >> number : 1;
    level.pitches[1] = level.pitches[0] * level.extent[0];
    level.pitches[2] = level.pitches[1] * level.extent[1];
    return level;
}

static int64_t apply_edge(TextureEdge edge, int64_t index, int64_t extent) {
    if (index >= 0 && index < extent) return index;
    if (edge == EDGE_BORDER || extent <= 0) return BORDER;
    if (edge == EDGE_CLAMP) return index < 0 ? 0 : extent - 1;
    int64_t period = edge == EDGE_WRAP ? extent : 2 * extent;
    index = (index % period + period) % period;
    return index < extent ? index : period - 1 - index;
}

static double channel_value(const Texture *texture, const char *bytes) {
    uint64_t bits = 0;
    unsigned size = texture->channel_bytes;
    memcpy(&bits, bytes, size);
    if (texture->kind == TEXEL_FLOAT) return number_value(bits, size == 2 ? TYPE_F16 : TYPE_F32);
    bool is_signed = texture->kind == TEXEL_SIGNED;
    Type type = (size == 1 ? TYPE_U8 : size == 2 ? TYPE_U16 : TYPE_U32) + is_signed;
    double value = (double)(int64_t)number_extend(bits, type);
    if (!texture->normalized_reads) return value;
    return fmax(-1, value / (double)low_bits(8 * size - is_signed));
}

// Adds `weight` 256ths of the footprint's texel that is second on each axis set in `corner`.
static bool add_texel(const Sample *sample, const Level *level, const TexelFootprint *footprint,
                      unsigned corner, unsigned weight, double sum[4]) {
    const Texture *texture = sample->texture;
    uint64_t address = level->address;
    bool outside = false;
    for (unsigned axis = 0; axis < 3; axis++) {
        bool is_layer = sample->layered && axis == sample->dimensions;
        int64_t index = is_layer ? sample->layer : footprint->first[axis] + (corner >> axis & 1);
        TextureEdge edge = is_layer           ? EDGE_CLAMP
                           : sample->by_index ? EDGE_BORDER
                                              : texture->edges[axis];
        index = apply_edge(edge, index, (int64_t)level->extent[axis]);
        outside |= index == BORDER;
        address += (uint64_t)index * level->pitches[axis];
    }
    const char *bytes = NULL;
    if (!outside && !(bytes = sample->load(sample->context, address, (uint32_t)level->pitches[0])))
        return false;
    for (unsigned i = 0; i < texture->channels; i++) {
        double value =
            bytes ? channel_value(texture, bytes + i * texture->channel_bytes) : texture->border[i];
        // Adding to zero would lose the sign of -0.
        sum[i] = weight == WHOLE ? value : sum[i] + value * weight / WHOLE;
    }
    return true;
}

static TexelFootprint find_footprint(const Sample *sample, const Level *level, bool filters) {
    TexelFootprint footprint = {0};
    // A line is filtered as a picture one texel high, read at its edge: half of it may be border.
    unsigned axes = sample->dimensions == 1 && !sample->layered ? 2 : sample->dimensions;
    for (unsigned axis = 0; axis < axes; axis++) {
        double x = sample->at[axis];
        if (sample->texture->normalized_coordinates) x *= (double)level->extent[axis];
        x = isnan(x) ? 0 : x < -0x1p40 ? -0x1p40 : x > 0x1p40 ? 0x1p40 : x;
        int64_t fixed = (int64_t)floor(filters ? (x - 0.5) * WHOLE + 0.5 : x * WHOLE);
        footprint.first[axis] = fixed >> WEIGHT_BITS;
        footprint.fraction[axis] = filters ? fixed & (WHOLE - 1) : 0;
    }
    return footprint;
}

// The part of `weight` that goes to the second texel or level, or that stays with the first.
static unsigned share(unsigned weight, unsigned fraction, bool second, bool ties_to_second) {
    unsigned part = (weight * fraction + WHOLE / 2 - !ties_to_second) >> WEIGHT_BITS;
    return second ? part : weight - part;
}

static bool add_level(const Sample *sample, unsigned number, unsigned weight, double sum[4]) {
    Level level = find_level(sample, number);
    bool filters = sample->texture->linear_filter && !sample->by_index;
    TexelFootprint footprint = find_footprint(sample, &level, filters);
    // Beyond a clamped edge the weight stays in one piece, which matters to the roundings.
    for (unsigned axis = 0; axis < 3; axis++) {
        int64_t first = footprint.first[axis];
        if (sample->texture->edges[axis] == EDGE_CLAMP &&
            (first < 0 || first + 1 >= (int64_t)level.extent[axis]))
            footprint.fraction[axis] = 0;
    }
    unsigned corners = !filters ? 1 : sample->dimensions == 3 ? 8 : 4;
    for (unsigned corner = 0; corner < corners; corner++) {
        unsigned part = share(weight, footprint.fraction[2], corner & 4, true);
        part = share(part, footprint.fraction[0], corner & 1, true);
        part = share(part, footprint.fraction[1], corner & 2, corner & 1);
        if (part && !add_texel(sample, &level, &footprint, corner, part, sum)) return false;
    }
    return true;
}

// Turns a direction into a face and a point on it, by the table in the CUDA programming guide.
static void project_onto_cube(Sample *sample) {
    double x = sample->at[0], y = sample->at[1], z = sample->at[2];
    unsigned axis = fabs(z) >= fabs(x) && fabs(z) >= fabs(y) ? 2 : fabs(y) >= fabs(x);
    double major = sample->at[axis], sign = major < 0 ? -1 : 1;
    double s = axis == 0 ? -z * sign : axis == 1 ? x : x * sign;
    double t = axis == 1 ? z * sign : -y;
    sample->at[0] = (s / fabs(major) + 1) / 2;
    sample->at[1] = (t / fabs(major) + 1) / 2;
    const Texture *texture = sample->texture;
    for (unsigned i = 0; i < 2 && !texture->normalized_coordinates; i++)
        sample->at[i] *= (double)texture->extent[i];
    uint32_t cubes = (uint32_t)(texture->extent[2] / CUBE_FACES);
    if (sample->layer >= cubes) sample->layer = cubes ? cubes - 1 : 0;
    sample->layer = sample->layer * CUBE_FACES + 2 * axis + (major < 0);
    sample->layered = true;
}

bool sampler_read(Sample sample, double result[4]) {
    const Texture *texture = sample.texture;
    if (sample.cube) project_onto_cube(&sample);
    memset(result, 0, 4 * sizeof(double));
    if (texture->smaller_level_count == 0) return add_level(&sample, 0, WHOLE, result);

    double level =
        fmin(fmax(sample.level + texture->level_bias, texture->min_level), texture->max_level);
    level = fmin(fmax(level, 0), texture->smaller_level_count);
    unsigned fixed = (unsigned)(level * WHOLE), fraction = fixed % WHOLE;
    if (!texture->linear_between_levels)
        return add_level(&sample, (unsigned)(level + 0.5), WHOLE, result);
    return add_level(&sample, fixed / WHOLE, WHOLE - fraction, result) &&
           (fraction == 0 || add_level(&sample, fixed / WHOLE + 1, fraction, result));
}

bool sampler_gather(Sample sample, unsigned channel, double result[4]) {
    static const unsigned corners[4] = {2, 3, 1, 0};
    Level level = find_level(&sample, 0);
    TexelFootprint footprint = find_footprint(&sample, &level, true);
    for (unsigned i = 0; i < 4; i++) {
        double texel[4] = {0};
        if (!add_texel(&sample, &level, &footprint, corners[i], WHOLE, texel)) return false;
        result[i] = texel[channel];
    }
    return true;
}

double sampler_level_for(const Sample *sample, const double x_step[3], const double y_step[3]) {
    double x_texels = 0, y_texels = 0;
    for (unsigned axis = 0; axis < sample->dimensions; axis++) {
        double extent = (double)sample->texture->extent[axis];
        x_texels = hypot(x_texels, x_step[axis] * extent);
        y_texels = hypot(y_texels, y_step[axis] * extent);
    }
    return log2(fmax(x_texels, y_texels));
}
