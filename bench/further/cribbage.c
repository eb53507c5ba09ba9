/* A pub cribbage table deals a hand and a starter, counts the show and moves the pegs. */
#include <stdio.h>

volatile int ROUNDS = 390000;

static int seed = 2718;

static inline int pick(int n)
{
    seed = seed * 214013 + 2531011;
    return ((seed >> 12) & 0xFFFF) % n;
}

static inline int card_at(int hand, int i) { return hand >> i * 6 & 63; }

static int deal(void)
{
    int hand = 0;
    for (int dealt = 0; dealt < 5;) {
        int card = pick(52), seen = 0;
        for (int i = 0; i < dealt; i++)
            if (card_at(hand, i) == card) seen = 1;
        if (!seen) hand |= card << dealt++ * 6;
    }
    return hand;
}

static int fifteens(int hand, int from, int need)
{
    int ways = 0;
    for (; from < 5; from++) {
        int pips = card_at(hand, from) / 4 + 1;
        if (pips > 10) pips = 10;
        if (pips == need) ways++;
        else if (pips < need) ways += fifteens(hand, from + 1, need - pips);
    }
    return ways;
}

static int pairs_and_runs(int hand)
{
    int points = 0, length = 0, ways = 1;
    for (int rank = 0; rank <= 13; rank++) {
        int held = 0;
        for (int i = 0; i < 5; i++) held += card_at(hand, i) / 4 == rank;
        if (held) {
            points += held * (held - 1), ways *= held, length++;
        } else {
            if (length >= 3) points += length * ways;
            length = 0, ways = 1;
        }
    }
    return points;
}

static int suit_points(int hand)
{
    int starter = card_at(hand, 4) % 4, suit = card_at(hand, 0) % 4, flush = 1, points = 0;
    for (int i = 0; i < 4; i++) {
        int card = card_at(hand, i);
        if (card % 4 != suit) flush = 0;
        if (card == 40 + starter) points++;
    }
    return flush ? points + 4 + (suit == starter) : points;
}

int main(void)
{
    int sum = 0, peg = 0, games = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int hand = deal();
        peg += 2 * fifteens(hand, 0, 15) + pairs_and_runs(hand) + suit_points(hand);
        sum = sum * 31 + peg;
        if (peg >= 121) peg = 0, games++;
    }
    printf("%d %d\n", sum, games);
    return 0;
}
