/* Seals a HUD's messages with XTEA in CBC mode under a changing session key, and opens them again. */
#include <stdint.h>
#include <stdio.h>

volatile int ROUNDS = 20000;

#define DELTA 0x9E3779B9u
#define CYCLES 32

typedef struct { uint32_t left, right; } pair;

static uint32_t key[4] = {0x1F2E3D4C, 0x5B6A7988, 0x0BADCAFE, 0x600DF00D};

static inline uint32_t mix(uint32_t word) { return (word << 4 ^ word >> 5) + word; }

static pair encipher(uint32_t left, uint32_t right)
{
    uint32_t total = 0;
    for (int i = 0; i < CYCLES; i++) {
        left += mix(right) ^ (total + key[total & 3]);
        total += DELTA;
        right += mix(left) ^ (total + key[total >> 11 & 3]);
    }
    return (pair){left, right};
}

static pair decipher(uint32_t left, uint32_t right)
{
    uint32_t total = DELTA * CYCLES;
    for (int i = 0; i < CYCLES; i++) {
        right -= mix(left) ^ (total + key[total >> 11 & 3]);
        total -= DELTA;
        left -= mix(right) ^ (total + key[total & 3]);
    }
    return (pair){left, right};
}

int main(void)
{
    int intact = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        pair chain = {r, ~r};
        for (uint32_t block = 0; block < 12; block++) {
            uint32_t word = r * 7919 + block;
            pair sent = encipher(word ^ chain.left, block ^ chain.right);
            pair opened = decipher(sent.left, sent.right);
            if ((opened.left ^ chain.left) == word && (opened.right ^ chain.right) == block) intact++;
            chain = sent;
        }
        key[0] = key[2];
        key[1] = key[3];
        key[2] = chain.left;
        key[3] = chain.right;
    }
    printf("%d %d\n", (int)(key[2] ^ key[3]), intact);
    return 0;
}
