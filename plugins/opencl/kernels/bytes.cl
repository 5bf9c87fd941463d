// Between floats and the bytes of quantised tensors.
//
// NVIDIA's GPUs convert and round at an eighth of the rate at which they add, and a quantised layer
// would spend longer on that than on its products. But the floats from 2^23 to 2^24 are the whole
// numbers there, so adding to one of those rounds, and its low bits are an integer.

// For a number that is then saturated to a byte, and so may be off where it is far larger.
INLINE Floats round_small(Floats x) {
#if PTX
  float* const lanes = (float*)&x;
  // 1.5 * 2^23. With .rn, the compiler leaves the addition as it is.
  FOR(i, WIDTH) __asm__("add.rn.f32 %0, %0, 0f4B400000;" : "+f"(lanes[i]));
  return x - 0x1.8p23f;
#else
  return rint(x);
#endif
}

// NaN gives the least.
INLINE Floats saturate_to_byte(Floats x, float least) { return fmin(fmax(x, least), least + 255); }

// The functions that are named to_ round and saturate.
#if PTX && WIDTH >= 4
#define BYTES_AND_WORDS(type) \
  union {                     \
    WIDE(type) bytes;         \
    uint words[WIDTH / 4];    \
  }

// Flipping the sign bit of a signed byte adds 128 to it.
#define DEFINE_BYTES(type, form, least)                                               \
  INLINE Floats from_##type##s(WIDE(type) bytes) {                                    \
    const BYTES_AND_WORDS(type) given = {bytes};                                      \
    float lanes[WIDTH];                                                               \
    FOR(i, WIDTH) {                                                                   \
      uint bits = given.words[i / 4] ^ (least ? 0x80808080u : 0);                     \
      __asm__("prmt.b32 %0, %0, 0x4B000000, %1;" : "+r"(bits) : "r"(0x7440 + i % 4)); \
      lanes[i] = as_float(bits) - (0x1p23f - least);                                  \
    }                                                                                 \
    return WIDE(vload)(0, lanes);                                                     \
  }                                                                                   \
  INLINE WIDE(type) to_##type##s(Floats x) {                                          \
    if (least) x = fmax(x, (float)least); /* The instruction makes 0 of NaN. */       \
    const float* const lanes = (const float*)&x;                                      \
    BYTES_AND_WORDS(type) packed;                                                     \
    FOR(i, WIDTH / 4) {                                                               \
      __asm__(                                                                        \
          "{ .reg .s32 a, b, c, d; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2;"     \
          "  cvt.rni.s32.f32 c, %3; cvt.rni.s32.f32 d, %4;"                           \
          "  cvt.pack.sat." form                                                      \
          ".s32.b32 %0, d, c, 0;"                                                     \
          "  cvt.pack.sat." form ".s32.b32 %0, b, a, %0; }"                           \
          : "=r"(packed.words[i])                                                     \
          : "f"(lanes[4 * i]), "f"(lanes[4 * i + 1]), "f"(lanes[4 * i + 2]),          \
            "f"(lanes[4 * i + 3]));                                                   \
    }                                                                                 \
    return packed.bytes;                                                              \
  }
#else
#define DEFINE_BYTES(type, form, least)                                                 \
  INLINE Floats from_##type##s(WIDE(type) bytes) { return WIDE(convert_float)(bytes); } \
  INLINE WIDE(type) to_##type##s(Floats x) {                                            \
    return WIDE(convert_##type)(WIDE(convert_int)(saturate_to_byte(rint(x), least)));   \
  }
#endif

DEFINE_BYTES(uchar, "u8", 0)
DEFINE_BYTES(char, "s8", -128)
