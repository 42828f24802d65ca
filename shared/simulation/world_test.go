package simulation_test

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
)

// world is one history. It runs in a synctest bubble, so time passes only when all is at rest.
//
// Goroutines that start at one instant run in any order, so chance does not come from a shared generator,
// but from a hash of the seed, the time and what is being done. Each call then takes a time of its own,
// and that puts all that follows in one order.
type world struct {
	seed uint64
	variant
	began   time.Time
	stop    context.Context
	running sync.WaitGroup
	story   story

	mu sync.Mutex
	// rates say how often things go wrong, and outages what is down. Both end with the storm.
	rates   rates
	outages map[string]time.Time
	table   *table
	blobs   map[string][]byte
	queues  *queues
	// applied is the last document, and heard counts the callbacks that a receiver has accepted, by ID.
	applied string
	heard   map[string]int
	witness *witness
	idle    []*process
	spawned int
	trace   []string
	// faults are the broken promises, and faultsInStorm counts those that were found before the storm had ended.
	faults        []string
	faultsInStorm int
}

// rates are probabilities for each call or message.
type rates struct{ fail, kill, freeze, drop, double, delay, lag, throttle float64 }

// luck returns the chance of one event.
func (w *world) luck(what ...string) *rand.Rand {
	h := fnv.New64a()
	for _, part := range what {
		h.Write([]byte(part))
	}
	return rand.New(rand.NewPCG(w.seed<<32^h.Sum64(), uint64(time.Now().UnixNano())))
}

func between(r *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(r.Int64N(int64(high-low)))
}

// note adds a line to the history. The caller holds the lock.
func (w *world) note(format string, args ...any) {
	if !w.traced {
		return
	}
	w.trace = append(w.trace, fmt.Sprintf("%12s ", time.Since(w.began).Truncate(time.Millisecond))+fmt.Sprintf(format, args...))
}

// violated records a broken promise. The caller holds the lock.
func (w *world) violated(format string, args ...any) {
	w.faults = append(w.faults, fmt.Sprintf(format, args...))
	w.note("VIOLATED: "+format, args...)
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// sleep reports false if the history ends first.
func (w *world) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-w.stop.Done():
		return false
	}
}

func (w *world) after(d time.Duration, f func()) {
	w.running.Go(func() {
		if w.sleep(d) {
			f()
		}
	})
}

// stormy reports whether the other systems still have their passing faults.
func (w *world) stormy() bool { return time.Since(w.began) < storm }

func (w *world) down(what string) bool { return time.Now().Before(w.outages[what]) }

var (
	errDead   = errors.New("the process is dead")
	errFailed = errors.New("the call failed")
)

// call makes one call of a process. It takes time; before or after its effect it may fail,
// and the process may die or freeze. The effect runs under the lock.
func (p *process) call(service, what string, effect func() error) error {
	w := p.world
	luck := w.luck(p.name, service, what)
	same := p.twinsOf(service + what)
	time.Sleep(between(luck, time.Millisecond, 10*time.Millisecond))
	if rank := same.rank(w); rank > 0 {
		luck = w.luck(p.name, service, what, strconv.Itoa(rank))
		time.Sleep(between(luck, 1, time.Millisecond))
	}
	// Nothing can take back a request that has left, so a frozen worker's write is not held up on its way.
	if err := p.hazard(luck, service, service != "target"); err != nil {
		return err
	}
	w.mu.Lock()
	if *calls {
		w.note("%s calls %s: %s", p.name, service, what)
	}
	err := effect()
	w.mu.Unlock()
	time.Sleep(between(luck, time.Millisecond, 10*time.Millisecond))
	if hazard := p.hazard(luck, service, true); hazard != nil {
		return hazard
	}
	return err
}

func (p *process) hazard(luck *rand.Rand, service string, mayFreeze bool) (err error) {
	w := p.world
	var frozenFor time.Duration
	w.locked(func() {
		switch x, r := luck.Float64(), w.rates; {
		case p.dead || w.stop.Err() != nil:
		case x < r.kill:
			w.note("%s dies at a call to %s", p.name, service)
			p.dead = true
			p.interrupt()
		case x < r.kill+r.freeze && mayFreeze:
			p.frozenUntil = time.Now().Add(between(luck, time.Second, 5*time.Minute))
			w.note("%s freezes for %s at a call to %s", p.name, time.Until(p.frozenUntil), service)
		case x > 1-r.fail || w.down(service):
			err = errFailed
		}
		if mayFreeze {
			frozenFor = time.Until(p.frozenUntil)
		}
	})
	if frozenFor > 0 {
		w.sleep(frozenFor + between(luck, 1, time.Millisecond))
	}
	w.locked(func() {
		if p.dead || w.stop.Err() != nil {
			err = errDead
		}
	})
	return err
}

// clock is a process's own, which differs from the others'.
type clock struct{ skew time.Duration }

func (c clock) Now() time.Time { return time.Now().Add(c.skew).UTC() }

func (c clock) SleepUntil(ctx context.Context, t time.Time) error {
	return platform.SystemClock{}.SleepUntil(ctx, t.Add(-c.skew))
}

func (clock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }
