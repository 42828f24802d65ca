package simulation_test

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
)

// timeLimit is that of a function, and also how long its message stays invisible.
const timeLimit = time.Minute

// process is an instance of a function: it has its own caches and clock, and takes one invocation at a time.
type process struct {
	thisRelease
	last  release
	world *world
	name  string

	dead        bool
	frozenUntil time.Time
	interrupt   context.CancelFunc
	// leases are the numbers of those that this invocation has been granted, by entry.
	leases map[string]int
	// beforeWrite, if set, is called under the lock when a write of this invocation is about to take effect.
	beforeWrite func()
	// twins holds the calls that it has begun at the instant twinsAt.
	twins   map[string]*twins
	twinsAt time.Time
	// reserved says that its one worker is set aside, and handed is the claimed work that it does after the invocation.
	reserved bool
	handed   platform.Wakeup
}

// invoke runs f in a warm process, or in a new one. Its error is errDead if the process dies.
func (w *world) invoke(f func(ctx context.Context, p *process) error) error {
	var p *process
	w.locked(func() {
		if len(w.idle) == 0 {
			w.idle = append(w.idle, w.spawn())
		}
		p, w.idle = w.idle[0], w.idle[1:]
		p.leases, p.beforeWrite = map[string]int{}, nil
	})
	return p.run(f)
}

func (p *process) run(f func(ctx context.Context, p *process) error) error {
	w := p.world
	ctx, cancel := context.WithTimeout(w.stop, timeLimit)
	defer cancel()
	w.locked(func() { p.interrupt = cancel })
	err := f(ctx, p)
	w.locked(func() {
		handed := p.handed
		switch p.reserved, p.handed = false, (platform.Wakeup{}); {
		case p.dead:
			err = errDead
		case handed.Claim != nil:
			w.after(time.Microsecond, func() {
				_ = p.run(func(ctx context.Context, p *process) error { return p.Workers()[handed.Lane](ctx, handed) })
			})
		case time.Now().After(p.frozenUntil):
			w.idle = append(w.idle, p)
		}
	})
	return err
}

// workerPort has a process do work that it has stored as claimed, as an embedded server does. It does so half of the time.
type workerPort struct{ *process }

func (p workerPort) Reserve(wakeup platform.Wakeup) (start func(platform.Claim)) {
	w := p.world
	w.locked(func() {
		if !p.reserved && w.luck(p.name, "reserve").IntN(2) == 0 {
			p.reserved = true
			start = func(claim platform.Claim) { w.locked(func() { p.handed = wakeup; p.handed.Claim = claim }) }
		}
	})
	return start
}

func (w *world) spawn() *process {
	w.spawned++
	p := &process{world: w, name: fmt.Sprintf("p%d", w.spawned)}
	ports := platform.Platform{
		Table: tablePort{p}, Blobs: blobPort{p}, Waker: wakerPort{p}, Secrets: secrets{}, Network: network{p},
		Workers: workerPort{p}, Share: cmp.Or(w.share, int(w.seed%5)),
		Clock: clock{between(w.luck(p.name), -5*time.Second, 5*time.Second)},
	}
	if w.upgrades() {
		ports.Workers = nil // only on AWS do two releases run side by side
		p.last = lastRelease(ports)
	}
	p.thisRelease = openThisRelease(ports)
	return p
}

// secrets all have their name as their value.
type secrets struct{ platform.Secrets }

func (secrets) Get(_ context.Context, name string) (string, error) { return name, nil }
