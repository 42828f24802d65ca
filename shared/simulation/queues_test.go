package simulation_test

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
)

const (
	maxReceives   = 5
	deduplication = 5 * time.Minute
	longestDelay  = 15 * time.Minute
	// shortestSchedule is how far ahead the adapter sets a schedule at least.
	shortestSchedule = 10 * time.Second
)

// queues are SQS and Scheduler.
type queues struct {
	// groups holds the FIFO queue. Only a group's first message is ever handed out.
	groups map[string][]platform.Wakeup
	// seen is when FIFO last took a body.
	seen map[string]time.Time
	// schedules are those that have not fired yet.
	schedules map[string]bool
	sent      int
}

type wakerPort struct{ *process }

func (p wakerPort) Wake(_ context.Context, wakeups ...platform.Wakeup) error {
	if len(wakeups) == 0 {
		return nil
	}
	w := p.world
	return p.call("queues", wakeups[0].ID, func() error {
		for _, wakeup := range wakeups {
			w.send(wakeup, wakeup.At.Sub(p.Store.Clock.Now()))
		}
		return nil
	})
}

func (w *world) send(wakeup platform.Wakeup, in time.Duration) {
	q := w.queues
	q.sent++
	luck := w.luck("send", strconv.Itoa(q.sent))
	// The body of a message has a nonce, while that of a schedule is the wake-up and its time.
	body := strconv.Itoa(q.sent)
	scheduled := in > 0 && (wakeup.Lane == platform.Exclusive || in > longestDelay)
	if scheduled {
		at := wakeup.At.Add(max(shortestSchedule-in, 0))
		if body = fmt.Sprint(wakeup, at); q.schedules[body] {
			return
		}
		q.schedules[body] = true
		in = time.Until(at) + between(luck, 0, time.Minute)
	}
	copies := 1
	switch x := luck.Float64(); {
	case x < w.rates.drop:
		copies = 0
	case x > 1-w.rates.double:
		copies = 2
	}
	for range copies {
		delay := max(in, 0) + between(luck, time.Millisecond, 50*time.Millisecond)
		if luck.Float64() < w.rates.delay {
			delay += between(luck, 0, 10*time.Minute)
		}
		w.after(delay, func() { w.arrive(wakeup, body) })
	}
	if scheduled {
		w.after(in, func() { w.locked(func() { delete(q.schedules, body) }) })
	}
}

func (w *world) arrive(wakeup platform.Wakeup, body string) {
	if wakeup.Lane != platform.Exclusive {
		w.consume(wakeup)
		return
	}
	q, more := w.queues, false
	w.locked(func() {
		if seen, ok := q.seen[body]; !ok || time.Since(seen) > deduplication {
			q.seen[body] = time.Now()
			q.groups[wakeup.Group] = append(q.groups[wakeup.Group], wakeup)
			more = len(q.groups[wakeup.Group]) == 1
		}
	})
	for more && w.stop.Err() == nil {
		w.consume(wakeup)
		w.locked(func() {
			rest := q.groups[wakeup.Group][1:]
			if q.groups[wakeup.Group], more = rest, len(rest) > 0; more {
				wakeup = rest[0]
			}
		})
	}
}

// consume hands a message out until it has been handled or is a dead letter.
// It comes again when its visibility runs out, whether or not its worker is still at it.
func (w *world) consume(wakeup platform.Wakeup) {
	for range maxReceives {
		handled := make(chan struct{})
		w.running.Go(func() {
			err := w.invoke(func(ctx context.Context, p *process) error {
				return p.as(string(wakeup.Lane)).Workers()[wakeup.Lane](ctx, wakeup)
			})
			if err == nil {
				close(handled)
			}
		})
		select {
		case <-handled:
			return
		case <-w.stop.Done():
			return
		case <-time.After(timeLimit + time.Second):
		}
	}
}
