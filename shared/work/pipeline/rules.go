package pipeline

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/ledger"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// Rules decide, from a record and its row in the ledger, whether the record is written. They make no call.
type Rules struct {
	Job   *config.Job
	Entry *queue.Entry
	Plan  queue.Plan
	// Pass is the run's reading of its list, and Since where that begins.
	Pass  *run.Pass
	Since record.Stamp
	// Generation is that of the job's watermark. A version that was first seen in an earlier one has been handed on.
	Generation int
	// HandsOn says that successors, chains or steps get the run's records.
	HandsOn bool
	// Deletions says which of the job's deletions wait, and which were rejected.
	Deletions queue.Deletions

	mapping uint32
	now     time.Time
}

// NewRules returns the rules of a run.
func NewRules(s *run.Slice) Rules {
	r := Rules{
		Job: s.Job, Entry: s.Entry, Plan: s.Plan, Pass: &s.Progress.Pass, Since: s.Progress.Since,
		Generation: s.State.Watermark.Generation, HandsOn: s.HandsOn(),
	}
	if r.Deletions = s.State.Deletions; s.Job.Map != nil {
		r.mapping = uint32(xxhash.Sum64String(s.Job.Map.String()))
	}
	return r
}

// action is what a decision does to the ledger.
type action uint8

const (
	leave action = iota
	// note stores a row without a write to the target.
	note
	// write takes the record's turn.
	write
)

// decision is what is to become of an item, once the ledger has taken its row.
type decision struct {
	action action
	result Result
	// version is the one under which the record is handed on.
	version record.Version
	// scope or key make the write's idempotency key, and unclear says that it may have been written before.
	scope, key string
	unclear    bool
	targetKey  string
	// locator is that of a record which leaves the target.
	locator string
}

func (d *decision) apply(it *Item) {
	it.Result, it.Version, it.targetKey = d.result, d.version, d.targetKey
	if it.Due || it.Removed() {
		it.located(d.locator)
	}
	if d.action == write {
		it.Scope, it.idempotencyKey, it.Unclear = d.scope, d.key, it.Unclear || d.unclear
	}
}

// clockSkew is how far the clocks of two workers may differ.
const clockSkew = 15 * time.Second

func known(row *ledger.Row) bool { return row.State != "" && row.State != ledger.Forgotten }

// holds reports whether the target is sure to have what the row's digest stands for.
func holds(row *ledger.Row) bool {
	return row.Digest != 0 && !row.Unclear && row.State != ledger.Failed && row.State != ledger.Dismissed
}

// doubts reports whether a record that differs from its row has to be read once more, to tell what that means.
func (r *Rules) doubts(it *Item, old *ledger.Row) bool {
	if !it.Fresh || it.confirmed || !known(old) || it.Digest == old.Digest {
		return false
	}
	own := old.Entry == r.Entry.ID
	if own && r.Pass.Number == 0 && r.Entry.Lease.Number == 1 {
		return false // the list has it twice, since nothing has been read twice
	}
	sameStamp := it.Version.Stamp == old.Version.Stamp
	switch {
	case it.Digest != 0 && sameStamp && old.Mapping == r.mapping && (old.Unclear || !it.Forced && !it.Version.Stamp.IsZero()):
		return true // it may have a field that differs with each reading
	case own || it.Version.Change(old.Version) != 0 && !it.Forced:
		return false
	}
	// Another run may have read it later than this one did.
	return (!it.Version.Locked || !old.Version.Locked) && old.Version.At > it.Version.At-clockSkew.Microseconds()
}

// moved reports whether the run's list may have had the record before, in the version of its row.
func (r *Rules) moved(it *Item, old *ledger.Row) bool {
	// A version that is unchanged leaves no trace in the row, but a forced one does.
	return it.Listed && known(old) && it.Version.Stamp != old.Version.Stamp &&
		(old.Entry == r.Entry.ID || !it.Forced && !old.Version.Stamp.Below(r.Since))
}

// catchUp gives a failure that is tried again the version of its row, if that is a later reading of the same record
// which has not got through either. The run that made that reading may have ended without listing it.
func catchUp(it *Item, old *ledger.Row) {
	if it.Replays == nil || it.Fresh || old.State != ledger.Failed || old.Op != it.Op {
		return
	}
	same := old.Source == it.RawDigest
	if old.Source == 0 {
		same = it.Digest != 0 && it.Digest == old.Digest && it.Version.Stamp == old.Version.Stamp
	}
	if same && it.Version.Compare(old.Version) < 0 {
		it.Version = old.Version
	}
}

// outdated reports whether the ledger has a newer version of the item.
func (r *Rules) outdated(it *Item, old *ledger.Row) bool {
	switch {
	case r.Plan.Resumption == queue.AtStart && old.Generation >= r.Generation:
		return false // a report has all that is new since the last one
	case !it.Fresh:
		return it.Version.Compare(old.Version) < 0
	case it.Forced && old.Entry != r.Entry.ID:
		return false // a user has asked for what the source has now
	case it.Version.Change(old.Version) != 0:
		return it.Version.Change(old.Version) < 0
	case it.Digest != old.Digest && r.readSinceKept(it, old):
		return true
	}
	// A list that has several versions with one stamp has the newest last. The row may be that of any of them.
	switch newest := it.newest; {
	case newest == nil || newest.ID != it.ID:
		return false
	case newest.Op == record.Remove && it.Op == record.Write:
		return !old.InTarget() || old.Leaving != 0
	default:
		follows := old.Version.Entry == r.Entry.ID && old.Version.Seq < it.Version.Seq && r.Pass.Number == 0
		return it.Digest != old.Digest && newest.Version.Change(it.Version) >= 0 && !follows
	}
}

// readSinceKept reports whether the item is from a page that an earlier slice has kept, and its row from a later reading:
// one of another run, or one of a slice that got further and then crashed.
func (r *Rules) readSinceKept(it *Item, old *ledger.Row) bool {
	v := old.Version
	return it.Batch != nil && it.Batch.At.Kept != "" &&
		(v.Entry == r.Entry.ID && v.Seq > it.Version.Seq || v.At > it.Version.At+clockSkew.Microseconds())
}

// repeated reports whether a step is given once more the very version that its row has.
func (r *Rules) repeated(it *Item, old *ledger.Row) bool {
	return r.Entry.Repeats && !it.Fresh && it.Digest == old.Digest && it.Version.Compare(old.Version) == 0
}

// decide returns what is to become of an item, and its row for that.
func (r *Rules) decide(it *Item, old *ledger.Row) (decision, ledger.Row) {
	d := decision{result: it.Result, version: it.Version, targetKey: old.TargetKey}
	if r.Plan.Source == queue.FromBackups {
		return r.restoring(it, old, d)
	}
	laterPass := it.Listed && r.Pass.Number > 0
	if known(old) && r.outdated(it, old) {
		d.result = Result{Status: record.Skipped, Reason: Outdated, Unchanged: it.Listed, Silent: laterPass}
		return d, *old
	}
	if r.isRemoval(it, old) {
		return r.removing(it, old, d)
	}
	row, seen := r.rowOf(it, old)
	d.version = row.Version
	switch {
	case seen && laterPass && old.Leaving == 0 && (old.Entry != r.Entry.ID || old.Version.Seq <= r.Pass.Taken) && old.State != ledger.Failed:
		d.result = Result{Status: record.Skipped, Ignored: true, Silent: true, Unchanged: true}
	case old.State == ledger.Dismissed && it.Fresh && !r.Plan.Insists && r.stillDismissed(it, old):
		d.result = Result{Status: record.Skipped, Reason: Dismissed, Unchanged: true}
	case it.anonymous:
	case !known(old) && it.BeforeLedger && it.Open == nil && it.Status != record.Failed:
		d.action, d.result, row.Generation = note, Result{Status: record.Skipped, Reason: Unchanged, Unchanged: true}, -1
		if row.Written = it.Pending(); !it.Pending() {
			row.State = ledger.Filtered
		}
	case !it.Pending():
		r.undelivered(it, old, &row, &d)
	case r.unchanged(it, old):
		r.spare(it, old, &row, &d, seen)
	case it.Target == nil || r.Plan.Resumption != queue.AtFailures:
		d.action = note
	default:
		r.intend(it, old, &row, &d)
	}
	return d, row
}

// rowOf returns the item's row after a delivery, and whether the old one was made of the same version in the source.
func (r *Rules) rowOf(it *Item, old *ledger.Row) (row ledger.Row, seen bool) {
	row = ledger.Row{
		ID: it.ID, State: ledger.Delivered, Version: it.Version, Digest: it.Digest, Mapping: r.mapping, Shape: it.Shape,
		Nonce: old.Nonce, Generation: r.Generation, TargetKey: old.TargetKey, Entry: r.Entry.ID, At: r.now,
		Written: old.InTarget(), Locator: it.Locator, Variables: it.Steering,
	}
	if r.HandsOn && r.Job.Incremental() || it.Status == record.Failed {
		row.Source = it.RawDigest // those who get its key may care for a field that map leaves out
	}
	if !known(old) {
		return row, false
	}
	sameSource := row.Source == 0 || old.Source == 0 || row.Source == old.Source
	sameData := it.Digest == old.Digest || it.Status == record.Skipped && old.State == ledger.Filtered
	if seen = it.Fresh && it.Version.Stamp == old.Version.Stamp && (it.volatile || sameSource && sameData); seen ||
		it.Stranded && it.Version.Arrival(old.Version) == 0 {
		row.Version, row.Generation = old.Version, old.Generation
	} else {
		row.Version = it.Version.Follow(old.Version)
	}
	return row, seen
}

func (r *Rules) stillDismissed(it *Item, old *ledger.Row) bool {
	if old.Op == record.Remove || old.Leaving != 0 {
		return false // it was deleted, and has come back
	}
	return it.RawDigest == old.Source || it.Version.Stamp == old.Version.Stamp && (it.volatile || it.Digest != 0 && it.Digest == old.Digest)
}

// undelivered notes a record that the filter leaves out, or that has failed before its write. The target keeps what it has.
func (r *Rules) undelivered(it *Item, old, row *ledger.Row, d *decision) {
	row.Digest, row.Shape, row.Mapping, row.Unclear = old.Digest, old.Shape, old.Mapping, old.Unclear
	keepPlace(old, row)
	if d.action = note; it.Status == record.Failed {
		if row.State, row.Nonce = ledger.Failed, ""; old.Op == record.Write {
			row.Nonce = r.keyOf(old)
		}
		return
	}
	if row.State = ledger.Filtered; !holds(old) {
		row.Digest = 0
	}
	if old.State == ledger.Filtered && old.Leaving == 0 && it.Fresh && it.Version.Stamp == old.Version.Stamp {
		d.action, d.result.Unchanged = leave, it.Listed
	}
}

// keepPlace says of a record that has not been written that the target has it where it had, if anywhere.
func keepPlace(old, row *ledger.Row) {
	if row.Written = old.InTarget(); row.Written || row.Locator == "" {
		row.Locator, row.Variables = old.Locator, old.Variables
	}
}

// unchanged reports whether a record is what the target got last: one that was read from the source, after an earlier run has
// written it, or one that is repeated.
func (r *Rules) unchanged(it *Item, old *ledger.Row) bool {
	return (it.Fresh && (old.Entry != r.Entry.ID || old.Leaving != 0) || r.repeated(it, old)) && !it.Forced && !r.Job.Rewrite && holds(old) &&
		old.Shape == it.Shape && (old.Digest == it.Digest || it.volatile && it.Version.Stamp == old.Version.Stamp)
}

// spare skips the write of an unchanged record. It is still handed on, unless an incremental job has done so before.
func (r *Rules) spare(it *Item, old, row *ledger.Row, d *decision, seen bool) {
	handsOn := !it.Listed || !r.Job.Incremental() || !seen || old.Generation >= r.Generation
	d.result = Result{Status: record.Skipped, Reason: Unchanged, Unchanged: true, HandedOn: handsOn}
	if handsOn && (it.Target == nil || r.Plan.Resumption != queue.AtFailures) {
		d.result = Result{} // there is no write to spare
	}
	if old.State == ledger.Removed {
		row.State = old.State // by a restore, which holds until the record changes
	}
	readdressed := row.Locator != old.Locator && !it.volatile || row.Variables != old.Variables
	if row.Digest = old.Digest; !seen || old.State != row.State || old.Leaving != 0 || readdressed {
		d.action = note
	}
}

// intend sets out a write. It keeps the idempotency key of the row's if it is the same write once more.
func (r *Rules) intend(it *Item, old, row *ledger.Row, d *decision) {
	d.action, d.scope, row.Written = write, it.Scope, true
	// An open failure may hold an earlier reading of the version than its row, with other values in fields that always differ.
	// If the row was made of this very reading, its digest and key are those of an older version.
	reread := it.Replays != nil && !it.Fresh && old.Unclear && old.Mapping == r.mapping && !it.Version.Stamp.IsZero() &&
		it.Version.Compare(old.Version) == 0 && old.Source != it.RawDigest
	sameData := old.Op == record.Write && (old.Digest == it.Digest || it.volatile || reread)
	switch {
	case old.State == "":
	case sameData && old.Shape == it.Shape && old.Nonce != "" &&
		(old.State == ledger.Failed || old.Entry == r.Entry.ID && it.Fresh || !it.Fresh && it.Version.Compare(old.Version) <= 0):
		d.key, d.unclear = r.keyOf(old), old.Unclear
	case it.Fresh || it.Replays != nil:
		d.scope = r.Entry.ID + "." + strconv.FormatInt(it.Version.Seq, 10)
		if lease := r.Entry.Lease.Number; lease > 1 {
			d.scope += "." + strconv.Itoa(lease) // it reads anew, and may find what an earlier lease has written and then replaced
		}
	}
	row.Nonce = nonceOf(d)
}

func nonceOf(d *decision) string { return cmp.Or(d.key, scopeMark+d.scope) }

// scopeMark begins a row's nonce that is a scope. Any other nonce is a whole idempotency key, which compresses less well.
const scopeMark = "/"

// keyOf returns the idempotency key of a row's last write, or "" if there was none.
func (r *Rules) keyOf(row *ledger.Row) string {
	if scope, found := strings.CutPrefix(row.Nonce, scopeMark); found {
		return idempotencyKey(r.Job.ID, scope, row.ID, row.Version.Stamp, row.Digest)
	}
	return row.Nonce
}

// restored is the batch of a deletion that a restore has undone. It counts as rejected.
const restored = -1

// restoring takes a record's turn for a restore. An incremental job delivers the record again only when it next changes.
func (r *Rules) restoring(it *Item, old *ledger.Row, d decision) (decision, ledger.Row) {
	row := *old
	row.State, row.Unclear, row.Digest, row.Shape, row.Nonce, row.Entry, row.At = ledger.Delivered, false, 0, it.Shape, "", r.Entry.ID, r.now
	row.Written, row.Op, row.Leaving = true, record.Write, 0
	if r.Job.Incremental() {
		if row.Digest = it.Digest; old.Op == record.Remove {
			row.Leaving = restored
		}
	}
	d.action, d.scope = write, it.Scope
	return d, row
}

// settle turns the row that was intended into the one that says what has happened.
func (r *Rules) settle(it *Item, old, row *ledger.Row) {
	switch {
	case it.done && it.Delivered():
		if row.TargetKey = it.targetKey; it.Op == record.Remove {
			row.State = ledger.Removed
		}
	case !it.Unclear && (!it.done || r.Plan.Source == queue.FromBackups):
		*row = *old // nothing was written
	default:
		it.Unclear = it.Unclear || it.idempotencyKey != "" && holds(old) // it repeats a write that has taken effect
		row.State, row.Unclear, row.TargetKey, row.Source = ledger.Failed, it.Unclear, it.targetKey, it.RawDigest
		if !it.Unclear {
			keepPlace(old, row)
		}
		if it.refusedOutright() {
			row.Nonce = scopeMark + afterRefusal(r.Entry)
		}
	}
}
