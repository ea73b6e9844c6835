/* Compiled once per instruction set, with VARIANT set to its name. */
#include "cells.h"
#include "elementwise.h"
#include "fixed_point.h"
#include "products.h"
#include "sweeps.h"
#include "update.h"

#define TABLE_(variant) fastrbm_##variant
#define TABLE(variant) TABLE_(variant)
#define NAME_(variant) #variant
#define NAME(variant) NAME_(variant)

const Kernels TABLE(VARIANT) = {
    .name = NAME(VARIANT),
    .sparse_product = sparse_product,
    .dense_product = dense_product,
    .quantise = quantise,
    .binary_product = binary_product,
    .dots = dots,
    .transpose = transpose,
    .sigmoid = sigmoid,
    .bernoulli = bernoulli,
    .threshold = threshold,
    .normal = normal,
    .dropout = dropout,
    .exp = exponential,
    .blend = blend,
    .softplus_sum = softplus_sum,
    .largest_gap = largest_gap,
    .convert = convert,
    .warp = warp,
    .clip = clip,
    .compress = compress,
    .update = update,
    .softmax_sweep = softmax_sweep,
    .gaussian_sweep = gaussian_sweep,
};
