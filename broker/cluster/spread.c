#include "broker/cluster/spread.h"

#include <stdlib.h>

#define NO_SITE SIZE_MAX

static bool is_usable(const struct site *site)
{
    return site->open && site->live;
}

size_t spread_open_count(const struct spread *spread, bool live_only)
{
    size_t count = 0;
    for (size_t i = 0; i < spread->count; i++)
        count += spread->sites[i].open && (spread->sites[i].live || !live_only);
    return count;
}

static bool share_rack(const struct site *one, const struct site *other)
{
    return one->rack.size > 0 && bytes_equal(one->rack, other->rack);
}

static bool is_seated(const struct seating *seating, size_t site)
{
    for (size_t i = 0; i < seating->count; i++)
        if (seating->seats[i].site == site)
            return true;
    return false;
}

/* How many replicas are in the site's rack, leaving out the one on `leaving`. */
static int64_t rack_mates(const struct spread *spread, const struct seating *seating, size_t site,
                          size_t leaving)
{
    int64_t mates = 0;
    for (size_t i = 0; i < seating->count; i++) {
        size_t other = seating->seats[i].site;
        mates += other != leaving && share_rack(&spread->sites[site], &spread->sites[other]);
    }
    return mates;
}

/* The reasons against a site, the weightiest first. */
struct cost {
    int64_t terms[5];
};

static bool is_cheaper(struct cost one, struct cost other)
{
    for (size_t i = 0; i < COUNT_OF(one.terms); i++)
        if (one.terms[i] != other.terms[i])
            return one.terms[i] < other.terms[i];
    return false;
}

static struct cost cost_of(const struct spread *spread, const struct seating *seating, size_t index,
                           size_t leaving)
{
    const struct site *site = &spread->sites[index];
    return (struct cost){{!site->open, !site->live, rack_mates(spread, seating, index, leaving),
                          site->replicas.of_topic, site->replicas.of_all}};
}

/* The best open site for one more replica. Of equals, the first from `from` on. */
static size_t pick(const struct spread *spread, const struct seating *seating, size_t leaving,
                   size_t from)
{
    size_t best = NO_SITE;
    struct cost best_cost = {0};
    for (size_t step = 0; step < spread->count; step++) {
        size_t site = (from + step) % spread->count;
        if (!spread->sites[site].open || is_seated(seating, site))
            continue;
        struct cost cost = cost_of(spread, seating, site, leaving);
        if (best == NO_SITE || is_cheaper(cost, best_cost)) {
            best = site;
            best_cost = cost;
        }
    }
    return best;
}

static void add_share(struct share *share, int64_t change)
{
    share->of_topic += change;
    share->of_all += change;
}

static void account(struct spread *spread, const struct seating *seating, int64_t change)
{
    for (size_t i = 0; i < seating->count; i++)
        add_share(&spread->sites[seating->seats[i].site].replicas, change);
    add_share(&spread->sites[seating->seats[0].site].leaders, change);
}

/* How many sites before this one are in its rack. */
static size_t rank_in_rack(const struct spread *spread, size_t site)
{
    size_t rank = 0;
    for (size_t i = 0; i < site; i++)
        rank += share_rack(&spread->sites[site], &spread->sites[i]);
    return rank;
}

/* Puts first the sites that may lead, with neighbours in different racks, and counts them. */
static size_t order_for_dealing(struct spread *spread)
{
    bool any_live = spread_open_count(spread, true) > 0;
    struct site *ordered = mem_zalloc(spread->count, sizeof *ordered);
    size_t leading = spread_open_count(spread, any_live);
    size_t front = 0;
    size_t back = leading;
    for (size_t rank = 0; front + back - leading < spread->count; rank++) {
        for (size_t i = 0; i < spread->count; i++) {
            const struct site *site = &spread->sites[i];
            if (rank_in_rack(spread, i) == rank)
                ordered[site->open && (site->live || !any_live) ? front++ : back++] = *site;
        }
    }
    memcpy(spread->sites, ordered, spread->count * sizeof *ordered);
    free(ordered);
    return leading;
}

void spread_deal(struct spread *spread, uint64_t turn, size_t count, size_t each, int32_t *nodes)
{
    size_t leading = order_for_dealing(spread);
    ASSERT(leading > 0);
    for (size_t i = 0; i < count; i++)
        spread->sites[(turn + i) % leading].replicas.of_topic++;
    for (size_t i = 0; i < count; i++, nodes += each) {
        size_t leader = (turn + i) % leading;
        size_t lap = (turn + i) / leading;
        size_t from = leader + 1 + lap % MAX(leading - 1, 1);
        struct seating seating = {1, {{.site = (uint16_t)leader}}};
        while (seating.count < each) {
            size_t site = pick(spread, &seating, NO_SITE, from);
            ASSERT(site != NO_SITE);
            spread->sites[site].replicas.of_topic++;
            seating.seats[seating.count++].site = (uint16_t)site;
        }
        /* The successor changes from lap to lap, so that many nodes share a dead one's work. */
        nodes[0] = spread->sites[leader].node;
        for (size_t step = 0, filled = 1; filled < each; step++) {
            size_t site = (from + step) % spread->count;
            if (site != leader && is_seated(&seating, site))
                nodes[filled++] = spread->sites[site].node;
        }
    }
}

void spread_count(struct spread *spread, struct seatings topic)
{
    for (size_t i = 0; i < topic.count; i++)
        account(spread, &topic.items[i], 1);
}

void spread_enter(struct spread *spread, struct seatings topic)
{
    for (size_t i = 0; i < spread->count; i++)
        spread->sites[i].replicas.of_topic = spread->sites[i].leaders.of_topic = 0;
    for (size_t i = 0; i < topic.count; i++) {
        const struct seating *seating = &topic.items[i];
        for (size_t j = 0; j < seating->count; j++)
            spread->sites[seating->seats[j].site].replicas.of_topic++;
        spread->sites[seating->seats[0].site].leaders.of_topic++;
    }
}

/* One that is out of sync goes before any that is in sync, which would have to wait for it. */
static size_t least_wanted_seat(const struct spread *spread, const struct seating *seating)
{
    size_t worst = seating->count - 1;
    for (size_t i = worst; i-- > 0;) {
        struct seat seat = seating->seats[i];
        struct seat rival = seating->seats[worst];
        if (seat.in_sync != rival.in_sync
                ? rival.in_sync
                : is_cheaper(cost_of(spread, seating, rival.site, rival.site),
                             cost_of(spread, seating, seat.site, seat.site)))
            worst = i;
    }
    return worst;
}

void spread_drop(struct spread *spread, struct seating *seating, size_t site)
{
    account(spread, seating, -1);
    size_t kept = 0;
    for (size_t i = 0; i < seating->count; i++)
        if (seating->seats[i].site != site)
            seating->seats[kept++] = seating->seats[i];
    seating->count = kept;
    account(spread, seating, 1);
}

bool spread_resize(struct spread *spread, struct seating *seating, size_t count)
{
    ASSERT(count >= 1 && count <= MAX_REPLICAS);
    while (seating->count > count)
        spread_drop(spread, seating, seating->seats[least_wanted_seat(spread, seating)].site);
    account(spread, seating, -1);
    for (size_t site; seating->count < count &&
                      (site = pick(spread, seating, NO_SITE, seating->seats[0].site)) != NO_SITE;)
        seating->seats[seating->count++] = (struct seat){.site = (uint16_t)site};
    account(spread, seating, 1);
    return seating->count == count;
}

static void reseat(struct spread *spread, struct seating *seating, size_t seat, size_t site)
{
    account(spread, seating, -1);
    seating->seats[seat] = (struct seat){.site = (uint16_t)site};
    account(spread, seating, 1);
}

bool spread_vacate(struct spread *spread, struct seating *seating, size_t site)
{
    for (size_t i = 0; i < seating->count; i++) {
        if (seating->seats[i].site != site)
            continue;
        size_t other = pick(spread, seating, site, site);
        if (other == NO_SITE)
            return false;
        reseat(spread, seating, i, other);
    }
    return true;
}

/* Each such move lowers the sum of the squares of the shares, the topic's before all, so passes
 * come to an end. */
static bool is_worth_moving(struct share from, struct share to)
{
    int64_t gap = from.of_topic - to.of_topic;
    return gap >= 2 || (gap == 1 && from.of_all - to.of_all >= 2);
}

static bool improve_seat(struct spread *spread, struct seating *seating, size_t seat)
{
    size_t from = seating->seats[seat].site;
    size_t to = pick(spread, seating, from, from);
    if (to == NO_SITE || !is_usable(&spread->sites[from]) || !is_usable(&spread->sites[to]))
        return false;
    int64_t relief =
        rack_mates(spread, seating, from, from) - rack_mates(spread, seating, to, from);
    if (relief < 0 ||
        (relief == 0 && !is_worth_moving(spread->sites[from].replicas, spread->sites[to].replicas)))
        return false;
    reseat(spread, seating, seat, to);
    return true;
}

bool spread_even_replicas(struct spread *spread, struct seatings topic)
{
    bool changed = false;
    for (size_t i = 0; i < topic.count; i++) {
        /* The fullest site goes first, or it might find the one free place taken. */
        struct seating *seating = &topic.items[i];
        bool moved = improve_seat(spread, seating, least_wanted_seat(spread, seating));
        for (size_t seat = 0; seat < seating->count && !moved; seat++)
            moved = improve_seat(spread, seating, seat);
        changed |= moved;
    }
    return changed;
}

static bool leads_less(const struct site *one, const struct site *other)
{
    return is_cheaper((struct cost){{one->leaders.of_topic, one->leaders.of_all}},
                      (struct cost){{other->leaders.of_topic, other->leaders.of_all}});
}

static bool improve_leader(struct spread *spread, struct seating *seating)
{
    const struct site *leader = &spread->sites[seating->seats[0].site];
    size_t best = 0;
    for (size_t i = 1; i < seating->count; i++) {
        const struct site *site = &spread->sites[seating->seats[i].site];
        if (is_usable(site) && leads_less(site, &spread->sites[seating->seats[best].site]))
            best = i;
    }
    struct seat chosen = seating->seats[best];
    if (!leader->live || !is_worth_moving(leader->leaders, spread->sites[chosen.site].leaders))
        return false;
    account(spread, seating, -1);
    seating->seats[best] = seating->seats[0];
    seating->seats[0] = chosen;
    account(spread, seating, 1);
    return true;
}

bool spread_even_leaders(struct spread *spread, struct seatings topic)
{
    bool changed = false;
    for (size_t i = 0; i < topic.count; i++)
        changed |= improve_leader(spread, &topic.items[i]);
    return changed;
}
