package simulation_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/queue"
)

// books is a target with bad habits, and the judge of what reaches it. It takes one record at a path,
// and books a write only if it has not booked one with the same Idempotency-Key.
type books struct {
	*world
	// held has the records by path, and bookings counts how often each version has been booked there.
	held     map[string]record
	bookings map[booking]int
	keys     map[string]bool
	troubles map[string]trouble
	// forgotten are the paths of records that a user has told the ledger to forget. Their next write is a new one.
	forgotten map[string]bool
}

type booking struct {
	path    string
	version int
}

// trouble is how the target treats the writes to one path, for a time.
type trouble struct {
	habit
	until time.Time
}

type habit int

const (
	refuses habit = iota
	refusesIn200
	forbids
	hangs
	habits
)

func newBooks(w *world) *books {
	return &books{
		world: w, held: map[string]record{}, bookings: map[booking]int{}, keys: map[string]bool{}, troubles: map[string]trouble{},
		forgotten: map[string]bool{},
	}
}

// sour gives a path a trouble: for minutes, for the whole calm or, in some histories, for good.
func (b *books) sour(luck *rand.Rand, path string) {
	t := trouble{habit(luck.IntN(int(habits))), time.Now().Add(between(luck, 0, 10*time.Minute))}
	switch x := luck.IntN(4); {
	case x == 0 && t.habit <= refusesIn200 && b.seed%2 == 0:
		t.until = b.began.AddDate(1, 0, 0)
	case x <= 1:
		t.until = b.began.Add(storm + calm + time.Minute)
	}
	b.locked(func() {
		b.troubles[path] = t
		b.note("%s has the trouble %d until %s", path, t.habit, t.until.Sub(b.began))
	})
}

func (b *books) troubled(path string) bool { return time.Now().Before(b.troubles[path].until) }

// turnsAway answers a write to a path that is troubled, and reports whether it did.
func (b *books) turnsAway(x *exchange, path string) bool {
	if !b.troubled(path) {
		return false
	}
	switch b.troubles[path].habit {
	case refusesIn200:
		x.reply(http.StatusOK, map[string]any{"success": false, "errors": []string{"not stored"}})
	case forbids:
		x.answer.WriteHeader(http.StatusForbidden)
	case hangs:
		x.delay = time.Hour
	default:
		x.answer.WriteHeader(http.StatusUnprocessableEntity)
	}
	return true
}

// losesAnswer has a write that has taken effect answered with a 504 now and then, and reports whether it did.
func (b *books) losesAnswer(x *exchange) bool {
	lost := b.stormy() && x.luck.IntN(3) == 0
	if lost {
		x.answer.WriteHeader(http.StatusGatewayTimeout)
	}
	return lost
}

func (b *books) write(x *exchange) {
	var r record
	path, key := x.URL.Path, x.idempotencyKey
	if x.Method == http.MethodDelete {
		r.Deleted = true
	} else if err := json.Unmarshal(x.body, &r); err != nil {
		b.violated("%s is sent %s: %v", path, x.body, err)
	}
	if b.turnsAway(x, path) {
		return
	}
	if b.newKeys {
		key = strconv.Itoa(len(b.keys))
	}
	if !b.keys[key] {
		b.keys[key] = true
		b.book(path, r)
	}
	b.losesAnswer(x)
}

// book takes a record, or its deletion. Versions count upwards, unless the record has none.
func (b *books) book(path string, r record) {
	if r.Deleted {
		b.note("the target deletes %s", path)
		r.Version = b.held[path].Version
		b.held[path] = r
		return
	}
	b.note("the target books %s in version %d %s", path, r.Version, r.Text)
	if b.bookings[booking{path, r.Version}]++; r.Version != 0 && b.bookings[booking{path, r.Version}] == 2 && !b.forgotten[path] {
		b.violated("%s is booked twice in version %d", path, r.Version)
	}
	if r.Version < b.held[path].Version {
		b.violated("%s goes back from version %d to %d", path, b.held[path].Version, r.Version)
	}
	b.held[path] = r
}

func (r record) state() string {
	if r.Deleted {
		return "its deletion"
	}
	return strings.TrimSpace("version " + strconv.Itoa(r.Version) + " " + r.Text)
}

// lists reports whether a job has an open failure with this version of the record.
func (w *world) lists(job, key string, want record) bool { return isOf(w.failure(job, key), want) }

// gaveUp reports whether a user has dismissed a job's failure with this version of the record.
func (w *world) gaveUp(job, key string, want record) bool {
	return slices.ContainsFunc(w.witness.dismissed, func(f *queue.Failure) bool { return f.Job == job && f.Key == key && isOf(f, want) })
}

func isOf(f *queue.Failure, want record) bool {
	var listed struct {
		Version int    `json:"version"`
		Text    string `json:"text"`
	}
	if f != nil && want.Deleted && f.Data == "" {
		return true // it is the removal of a record that the source does not list
	}
	return f != nil && json.Unmarshal([]byte(f.Data), &listed) == nil && listed.Version == want.Version && listed.Text == want.Text
}

// has reports whether the target holds the record at a path.
func (b *books) has(path string, want record) bool {
	got, exists := b.held[path]
	if want.Deleted {
		return !exists || got.Deleted
	}
	return exists && !got.Deleted && got.Version == want.Version && got.Text == want.Text
}

// judge checks that a job has delivered a record to a path, which begins with the job's name, and reports whether it has.
// An open failure excuses that only until an operator has retried it, or while the path is troubled.
func (b *books) judge(at moment, path, key string, want record) bool {
	job := strings.Split(path, "/")[1]
	switch {
	case b.has(path, want):
		return true
	case b.gaveUp(job, key, want):
	case !b.lists(job, key, want):
		b.violated("%s, %s has %s instead of %s, which is not listed", at, path, b.held[path].state(), want.state())
	case at != afterStorm && !b.troubled(path):
		b.violated("%s, %s still lacks %s, although the target would take it", at, path, want.state())
	}
	return false
}
