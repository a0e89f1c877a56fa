// Plays a script of work and messages on every rank of a machine that SimGrid simulates; skeleton.py writes the script.
//
// Each rank keeps a clock of its own, which may run ahead of SimGrid's. It waits for SimGrid only to start a flow
// between nodes, whose share of each link SimGrid then decides. A message that is small, or stays within its node,
// takes a fixed time, and needs only the sender's clock.
#include <algorithm>
#include <cstdio>
#include <deque>
#include <iostream>
#include <map>
#include <random>
#include <set>
#include <simgrid/s4u.hpp>
#include <unordered_map>
#include <vector>
#include <xbt/config.hpp>

namespace sg = simgrid::s4u;

namespace {

enum Kind { WORK, LATE, BUSY, SEND, PUT, ASK, WAIT, SLEEP };
enum Part { COMPUTATION, COMMUNICATION, WAITING, BYTES, PARTS };
constexpr double SMALL = 1024;  // bytes

struct Action {
  int kind, phase;
  double weight;   // the visits of the whole run that this one stands for
  double repeats;  // and the times of each visit, which multiply all but the wait for a late partner
  double seconds;  // of work; of a message alone between nodes; of a round trip
  double within;   // of a message or round trip within a node
  double bytes, flow, grain;
  int size, stride, offset;

  int partner(int rank, int way) const {
    const int place = rank / stride % size;
    return rank + (((place + way * offset) % size + size) % size - place) * stride;
  }
};

struct Rank {
  int node, pool;
  double load, clock = 0;
  long awaits = -1;
  std::unordered_map<long, double> posted;       // by action: when the partner sent to this rank
  std::vector<std::pair<double, double>> away;   // the times that it spent outside MPI
  std::unordered_map<int, sg::Mailbox *> boxes;  // by sender
  sg::SemaphorePtr bell;
};

// A node's network card takes the puts. SimGrid's own flows from host to host cost it a search through all of them.
struct Card {
  sg::Mailbox *box;
  sg::SemaphorePtr bell = sg::Semaphore::create(0);

  void operator()() const {
    std::deque<sg::CommPtr> arriving;
    for (void *landed;; arriving.push_back(box->get_async(&landed))) {
      bell->acquire();
      while (!arriving.empty() && arriving.front()->test()) arriving.pop_front();
    }
  }
};

std::vector<Action> script;
std::vector<Card> cards;
std::vector<Rank> ranks;
std::vector<sg::Host *> nodes;
std::vector<std::vector<double>> pools;  // when each worker of a pool is free, if ranks share workers
std::map<int, std::array<double, PARTS>> totals;
double latency_within, latency_across, noise;
bool emulated_within, emulated_across;
unsigned seed;

// Sharing out the links anew for each of many thousand flows that start or end would take hours. So events that lie
// within a grain of each other count as one; the grain is a small part of the shortest exchange under way.
std::multiset<double> grains;
double grain = 0;

void fit_grain() {
  const double wanted = std::max(grains.empty() ? 0 : *grains.begin(), 1e-9);
  if (wanted != grain) simgrid::config::set_value<double>("surf/precision", grain = wanted);
}

class Player {
  const int me;
  Rank &self;
  std::mt19937 random;
  std::vector<long> pending;
  std::vector<sg::CommPtr> flows;
  std::vector<std::multiset<double>::iterator> own_grains;
  std::vector<void *> landed = std::vector<void *>(1);
  double began = 0;  // the clock at the first pending send

  void book(const Action &a, Part part, double amount) {
    totals[a.phase][part] += amount * a.weight * (part == WAITING ? 1 : a.repeats);
  }

  void pass(const Action &a, Part part, double until) {
    if (until <= self.clock) return;
    book(a, part, until - self.clock);
    self.clock = until;
  }

  void catch_up() const {
    if (self.clock - sg::Engine::get_clock() > grain) sg::this_actor::sleep_until(self.clock);
  }

  void begin_flow(const Action &a) {
    own_grains.push_back(grains.insert(a.grain));
    fit_grain();
    catch_up();
  }

  bool is_flow(const Action &a, int other) const { return ranks[other].node != self.node && a.bytes > SMALL; }

  sg::Mailbox *box(int from, int to) const {
    sg::Mailbox *&found = ranks[to].boxes[from];
    return found ? found : found = sg::Mailbox::by_name(std::to_string(from) + ">" + std::to_string(to));
  }

  void stay_away(const Action &a, double seconds) {
    if (emulated_within || emulated_across) self.away.emplace_back(self.clock, self.clock + seconds);
    pass(a, COMPUTATION, self.clock + seconds);
  }

  // Unlike a sleep, work needs a core.
  void work(const Action &a, double seconds) {
    double *worker = nullptr;
    if (!pools.empty()) {
      catch_up();
      worker = &*std::min_element(pools[self.pool].begin(), pools[self.pool].end());
      pass(a, WAITING, *worker);
    }
    stay_away(a, seconds);
    if (worker) *worker = self.clock;
  }

  // A large message moves once both ends have come to it.
  void send(long index) {
    const Action &a = script[index];
    const int to = a.partner(me, 1), from = a.partner(me, -1);
    if (pending.empty()) began = self.clock;
    pending.push_back(index);
    book(a, BYTES, a.bytes);
    ranks[to].posted[index] = self.clock;
    if (ranks[to].awaits == index) ranks[to].bell->release();
    if (is_flow(a, to) || is_flow(a, from)) begin_flow(a);
    if (is_flow(a, from)) flows.push_back(box(from, me)->get_async(landed.data()));
    if (is_flow(a, to)) flows.push_back(box(me, to)->put_async(&self, std::llround(a.flow)));
  }

  void put(const Action &a) {
    const int to = a.partner(me, 1);
    book(a, BYTES, a.bytes);
    if (!is_flow(a, to)) return pass(a, COMMUNICATION, self.clock + (ranks[to].node == self.node ? a.within : a.seconds));
    begin_flow(a);
    flows.push_back(cards[ranks[to].node].box->put_async(&self, std::llround(a.flow)));
    cards[ranks[to].node].bell->release();
  }

  // An emulated call is answered once its target is in MPI again.
  void ask(const Action &a) {
    const Rank &target = ranks[a.partner(me, 1)];
    const bool near = target.node == self.node;
    for (double asked = -1; (near ? emulated_within : emulated_across) && asked < self.clock;) {
      asked = self.clock;
      catch_up();
      for (auto time = target.away.rbegin(); time != target.away.rend() && time->second > asked; ++time)
        if (time->first <= asked) pass(a, WAITING, time->second);
    }
    pass(a, COMMUNICATION, self.clock + (near ? a.within : a.seconds));
  }

  void wait(const Action &a) {
    double latest = 0, done = 0, copying = 0, latency = 0;
    for (const sg::CommPtr &flow : flows) flow->wait();
    if (!flows.empty()) done = sg::Engine::get_clock() + (pending.empty() ? 0 : latency_across);
    for (const auto &own : own_grains) grains.erase(own);
    fit_grain();
    for (const long index : pending) {
      self.awaits = index;
      if (!self.posted.count(index)) self.bell->acquire();
      self.awaits = -1;
      const Action &sent = script[index];
      const int from = sent.partner(me, -1);
      const bool near = ranks[from].node == self.node;
      latest = std::max(latest, self.posted.extract(index).mapped());
      latency = std::max(latency, near ? latency_within : latency_across);
      if (!is_flow(sent, from)) copying += near ? sent.within : sent.seconds;
    }
    if (!pending.empty()) done = std::max(done, std::max(latest, began) + latency + copying);
    pass(a, WAITING, latest);
    pass(a, COMMUNICATION, done);
    pending.clear(), flows.clear(), own_grains.clear();
  }

public:
  explicit Player(int rank) : me(rank), self(ranks[rank]), random(seed * 1000003u + rank) {}

  void operator()() {
    std::normal_distribution<double> normal;
    for (long index = 0; index < long(script.size()); index++) {
      const Action &a = script[index];
      if (a.kind == WORK) work(a, a.seconds * self.load * std::max(1 + noise * normal(random), 0.0));
      if (a.kind == LATE && a.offset == me) work(a, a.seconds);
      if (a.kind == SLEEP) stay_away(a, a.seconds * std::exponential_distribution<double>()(random));
      if (a.kind == BUSY) pass(a, COMMUNICATION, self.clock + a.seconds);
      if (a.kind == SEND) send(index);
      if (a.kind == PUT) put(a);
      if (a.kind == ASK) ask(a);
      if (a.kind == WAIT) wait(a);
    }
  }
};

template <typename T = long> T next() {
  T value;
  if (!(std::cin >> value)) throw std::runtime_error("the script ends early");
  return value;
}

void read_platform() {
  sg::NetZone *zone = sg::create_full_zone("machine");
  std::vector<const sg::Link *> links;
  for (long n = next(); n--;) nodes.push_back(zone->create_host("node" + std::to_string(n), 1.0)->seal());
  for (long n = next(); n--;) links.push_back(zone->create_link("link" + std::to_string(n), next<double>())->seal());
  for (long n = next(); n--;) {
    const sg::Host *from = nodes.at(next()), *to = nodes.at(next());
    std::vector<sg::LinkInRoute> route;
    for (long hops = next(); hops--;) route.emplace_back(links.at(next()));
    zone->add_route(from->get_netpoint(), to->get_netpoint(), nullptr, nullptr, route, false);
  }
  zone->seal();
}

}  // namespace

int main(int argc, char **argv) {
  sg::Engine engine(&argc, argv);
  std::cin >> latency_within >> latency_across >> emulated_within >> emulated_across >> noise >> seed;
  read_platform();
  for (long n = next(); n--;) pools.emplace_back(next(), 0.0);
  ranks.resize(next());
  for (Rank &rank : ranks) std::cin >> rank.node >> rank.pool >> rank.load, rank.bell = sg::Semaphore::create(0);
  script.resize(next());
  for (Action &a : script)
    std::cin >> a.kind >> a.phase >> a.weight >> a.repeats >> a.seconds >> a.within >> a.bytes >> a.flow >> a.grain >>
        a.size >> a.stride >> a.offset;
  for (sg::Host *node : nodes) {
    cards.push_back({sg::Mailbox::by_name(node->get_name())});
    sg::Actor::create("card", node, cards.back())->daemonize();
  }
  size_t finished = 0;
  for (int rank = 0; rank < int(ranks.size()); rank++)
    sg::Actor::create("rank", nodes.at(ranks[rank].node), [rank, &finished] { Player{rank}(), finished++; });
  engine.run();
  if (!std::cin || finished < ranks.size()) return 1;
  for (const auto &[phase, sums] : totals)
    std::printf("%d %.17g %.17g %.17g %.17g\n", phase, sums[0], sums[1], sums[2], sums[3]);
  std::fflush(stdout);
  std::_Exit(0);  // taking a large platform apart is slow
}
