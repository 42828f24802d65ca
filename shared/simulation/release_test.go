package simulation_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/laufwerk/laufwerk/shared/platform"
)

// release is what a history asks of the last release as well as of this one.
type release interface {
	Workers() map[platform.Lane]platform.Handler
	sweep(ctx context.Context) error
	triggers() http.Handler
	apply(ctx context.Context, text string) error
	setPaused(ctx context.Context, job string, paused bool) error
	start(ctx context.Context, job, runType, key string) error
}

// lastRelease is set under infra/with-last-release.
var lastRelease func(platform.Platform) release

// rollout is the time within which the functions begin to be updated, and also how long each then has instances of both releases.
const rollout = 3 * time.Minute

// updatedAt returns when the first instance of a function has this release.
func (w *world) updatedAt(function string) time.Time {
	return w.began.Add(w.upgradeAfter + between(rand.New(rand.NewPCG(w.seed, xxhash.Sum64String(function))), 0, rollout))
}

// as returns the release with which the process answers as a function.
func (p *process) as(function string) release {
	if w := p.world; w.upgrades() {
		if since := time.Since(w.updatedAt(function)); since < 0 || since < rollout && w.luck(p.name, function).IntN(2) == 0 {
			return p.last
		}
	}
	return p.thisRelease
}

// upgrades reports whether the history begins with the last release. Its story then leaves out what that cannot do.
func (w *world) upgrades() bool { return w.upgradeAfter > 0 }

// ifKnown returns a part of a document that only this release knows, or nothing if the last one has to read it.
func (w *world) ifKnown(text string) string {
	if w.upgrades() {
		return ""
	}
	return text
}

// awaitUpgrade holds up what users do only with this release.
// Each waits a little longer by as much as it came later, since those who wake at one instant would go in no fixed order.
func (w *world) awaitUpgrade() {
	if wait := time.Until(w.updatedAt("api")); w.upgrades() && wait > 0 {
		w.sleep(wait + time.Since(w.began)/100)
	}
}
