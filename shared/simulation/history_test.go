package simulation_test

import (
	"cmp"
	"context"
	"flag"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	diff "github.com/google/go-cmp/cmp"

	"github.com/laufwerk/laufwerk/shared/callback"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
)

var (
	onlyStory = flag.String("story", "", "tell only this story")
	histories = flag.Uint64("histories", 15, "how many histories to run")
	firstSeed = flag.Uint64("first", 1, "the seed of the first of them")
	oneSeed   = flag.Uint64("seed", 0, "replay this history, and print it")
	calls     = flag.Bool("calls", false, "add every call to the history")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *oneSeed == 0 {
		slog.SetDefault(slog.New(slog.DiscardHandler))
	}
	debug.SetGCPercent(800)
	runtime.GOMAXPROCS(1) // see twins
	os.Exit(m.Run())
}

const (
	storm   = 30 * time.Minute
	actions = 110
	calm    = 50 * time.Minute
)

// live runs one history: a storm of work and faults, a calm in which all must come right,
// and some days in which things expire.
func live(t *testing.T, seed uint64, v variant) (w *world) {
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(*testing.T) {
		stop, end := context.WithCancel(context.Background())
		w = newWorld(stop, seed, v)
		defer w.running.Wait()
		defer end()
		luck := rand.New(rand.NewPCG(seed, 0))
		w.apply("3m", 2)
		w.sweepEvery(time.Minute, storm+calm)

		// Each history has its own mix of faults, and some kinds not at all.
		rate := func(most float64) float64 { return most * luck.Float64() * float64(min(luck.IntN(4), 1)) }
		w.locked(func() {
			w.rates = rates{
				fail: rate(0.02), kill: rate(0.003), freeze: rate(0.003), drop: rate(0.5), double: rate(0.3), delay: rate(0.2),
				lag: rate(0.05), throttle: rate(0.005),
			}
		})
		var users sync.WaitGroup
		for n := 1; n <= actions; n++ {
			at, own := between(luck, 0, storm), rand.New(rand.NewPCG(seed, uint64(n)))
			if luck.IntN(2) == 0 {
				at = at.Truncate(3*time.Minute) + between(luck, 0, time.Second) // close enough to others to race
			}
			users.Go(func() {
				time.Sleep(at)
				w.story.act(own, n)
			})
		}
		time.Sleep(storm + time.Second)
		w.locked(func() { w.rates, w.outages, w.faultsInStorm = rates{}, map[string]time.Time{}, len(w.faults) })
		users.Wait()
		w.apply("10m", 2)

		time.Sleep(time.Until(w.began.Add(storm + calm - 15*time.Minute)))
		w.locked(func() { w.story.check(afterStorm) })
		w.retryAll(w.story.retried()...)
		time.Sleep(time.Until(w.began.Add(storm + calm)))
		w.locked(func() { w.story.check(afterCalm) })

		w.apply("12h", 2)
		w.sweepEvery(6*time.Hour, 3*24*time.Hour)
		w.after(24*time.Hour, func() { w.retryAll(w.story.retried()...) })
		time.Sleep(3*24*time.Hour + time.Hour)
		w.locked(func() { w.story.check(afterDays); w.checkEntries(); w.checkCallbacks() })
		w.checkStatistics()
	})
	return w
}

func newWorld(stop context.Context, seed uint64, v variant) *world {
	w := &world{
		seed: seed, variant: v, began: time.Now(), stop: stop, heard: map[string]int{},
		outages: map[string]time.Time{}, blobs: map[string][]byte{},
		table:  &table{partitions: map[partition]map[string]platform.Item{}, throttled: map[string]time.Time{}, inTransaction: map[platform.Key]time.Time{}},
		queues: &queues{groups: map[string][]platform.Wakeup{}, seen: map[string]time.Time{}, schedules: map[string]bool{}},
	}
	w.witness = &witness{
		world: w, entries: map[string]*queue.Entry{}, unfinished: map[string]*queue.Entry{},
		callbacks: map[string]*callback.Callback{}, receipts: map[string]string{},
	}
	w.story = stories[v.tells](w)
	return w
}

func (w *world) sweepEvery(interval, length time.Duration) {
	for at := interval; at <= length && !w.noSweeper; at += interval {
		w.after(at+time.Microsecond, func() {
			w.locked(w.reap)
			_ = w.invoke(func(ctx context.Context, p *process) error { return p.as("sweeper").sweep(ctx) })
		})
	}
}

// Each of these takes a turn that one history in thousands does. A change to the calls may lead it elsewhere.
func TestRareTurns(t *testing.T) {
	for turn, c := range map[string]struct {
		story string
		seed  uint64
	}{
		"a worker thaws after its lease has run out, and before another has taken over": {"crm", 307},
		"a retry meets the unfinished write of a version that had overtaken another":    {"crm", 9235},
		"storing a new twin's link fails, and its original is deleted":                  {"twoway", 9058},
		"a worker thaws after its create, which another has linked":                     {"twoway", 9178},
	} {
		if faults := live(t, c.seed, variant{tells: c.story}).faults; len(faults) > 0 {
			t.Errorf("%s (%s, seed %d): %s", turn, c.story, c.seed, slices.Min(faults))
		}
	}
}

func TestHistories(t *testing.T) {
	tell(t, func(seed uint64) variant { return variant{tells: cmp.Or(*onlyStory, storyOf(seed))} })
}

// tell runs the histories that the flags ask for.
func tell(t *testing.T, variantOf func(seed uint64) variant) {
	first, n := *firstSeed, *histories
	if *oneSeed != 0 {
		first, n = *oneSeed, 1
	}
	for seed := first; seed < first+n; seed++ {
		v := variantOf(seed)
		v.traced = *oneSeed != 0
		w := live(t, seed, v)
		if v.traced {
			t.Log("\n" + strings.Join(w.trace, "\n"))
		}
		if len(w.faults) > 0 {
			t.Errorf("replay with -run %s -story %s -seed %d: %s", t.Name(), v.tells, seed, slices.Min(w.faults))
		}
	}
}

func TestSeedReplaysItsHistory(t *testing.T) {
	for seed := range uint64(len(stories)) {
		v := variant{tells: storyOf(seed), traced: true}
		if d := diff.Diff(live(t, seed, v).trace, live(t, seed, v).trace); d != "" {
			t.Errorf("seed %d gave two histories of %s:\n%.2000s", seed, v.tells, d)
		}
	}
}
