package pipeline

import (
	"cmp"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/expr"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// MaxAttempts is how often a record may fail for a fault of its own before it is parked.
const MaxAttempts = 10

// Failures is the stage that keeps a job's open failures. It spares a record that is the very version which has
// failed before, and opens, renews or closes the failure of each record that is done.
type Failures struct {
	*run.Slice
	// Owed, if set, returns why an open failure stays open although its record has been dealt with, or nil.
	Owed func(f *queue.Failure) *connector.Error
}

// Apply implements Stage.
func (fs *Failures) Apply(items []*Item) error {
	items = those(items, func(it *Item) bool { return !it.anonymous || it.Replays != nil || fs.Job.Source.Key != nil })
	if len(items) == 0 || !fs.HasFailed() && fs.Journal.FailureChanges() == 0 {
		return nil
	}
	keys := make([]string, len(items))
	for i, it := range items {
		keys[i] = it.ID.String()
	}
	open, err := fs.Queue.Failures.Of(fs.Storage, fs.Job.ID, keys)
	if err != nil {
		return err
	}
	fs.Journal.Overlay(open)
	for i, it := range items {
		it.Open = open[keys[i]]
		if err := fs.Date(fs.Storage, it.Open); err != nil {
			return err
		}
		fs.spare(it)
	}
	return nil
}

func (fs *Failures) spare(it *Item) {
	f := it.Open
	switch {
	case it.Replays != nil:
		// It has only the data of a failure that has been closed or replaced since it was listed.
		if !it.Fresh && !it.Wanted && it.replaysItsOwn() && (f == nil || f.Meta != it.Replays.Meta) {
			it.Ignore(Overtaken)
		}
	case f == nil || it.Cleared || !it.failedBefore(f):
	case f.Entry == fs.Entry.ID && fs.Progress.Pass.Number > 0:
		it.Ignore("") // an earlier pass over the list has had it
	case fs.Plan.Insists:
	case f.Parked:
		it.Ignore(Parked)
	case fs.Plan.Replay >= queue.ReplayAll && f.Entry != fs.Entry.ID:
		it.Ignore("") // it comes after the source, where it cannot keep the records behind it from being read
	}
}

// failedBefore reports whether the item is the very version that has failed, or its removal once more.
func (it *Item) failedBefore(f *queue.Failure) bool {
	return f.Op == it.Op && (f.Op == record.Remove || it.Raw != nil && f.Digest == it.RawDigest)
}

// replaysItsOwn reports whether the failure that the item tries again has the item's ID.
// It has not if the record had no key when it failed, or failed before its address was known.
func (it *Item) replaysItsOwn() bool { return it.Replays != nil && it.Replays.Key == it.ID.String() }

// Record implements Recorder.
func (fs *Failures) Record(it *Item) {
	j, old := &fs.Journal, it.Open
	if it.Replays != nil && !it.replaysItsOwn() && !it.Ignored {
		j.CloseFailure(it.Replays)
	}
	switch {
	case it.Ignored && old != nil && fs.onlyListKnows(it) && old.ListedBy != fs.Entry.ID:
		met := *old
		met.ListedBy, met.Renews = fs.Entry.ID, true
		j.OpenFailure(&met)
	case it.Ignored:
	case old != nil && (!it.Fresh && it.Raw != nil || it.Reason == Outdated) && old.Version.Compare(it.Version) > 0 && !it.replaysItsOwn():
		// The failure is that of a newer version.
	case it.Status == record.Failed:
		j.OpenFailure(fs.failureOf(it))
		if it.Form == queue.ParentOnly && (it.Err.Blame == connector.Down || it.Err.Passing) && !fs.Cancelled() {
			fs.Progress.SuspectedOutage = run.HaltFor(it.Err) // no call to the target has told of it
		}
	case old == nil:
	case fs.Owed == nil || fs.Owed(old) == nil:
		j.CloseFailure(old)
	default:
		owed := *it
		owed.Fail(fs.Owed(old))
		f := fs.failureOf(&owed)
		f.Root, f.Attempts, f.Parked = old.Within.FailureRoot(), 0, false
		j.OpenFailure(f)
	}
}

// ListsAll reports whether a job's list is its source's whole state, each time.
func ListsAll(job *config.Job) bool {
	return !job.Incremental() && !job.Source.Uses(expr.PlannedAt) && !job.Source.Capabilities().ReadsOnce
}

// onlyListKnows reports whether the item is from such a list, and cannot be read again by its key.
// Its absence from a later list is then the only sign that it has been deleted or mended.
func (fs *Failures) onlyListKnows(it *Item) bool {
	return it.Listed && it.Op == record.Write && (it.anonymous || !fs.Plan.Refetches) && ListsAll(fs.Job)
}

func (fs *Failures) failureOf(it *Item) *queue.Failure {
	e, now := fs.Entry, fs.Store.Now()
	f := &queue.Failure{
		Job: fs.Job.ID, Key: it.ID.String(), Address: it.ID.Address, Error: it.Err.Message, Gist: it.Err.Gist,
		Entry: e.ID, FailedAt: now, Root: e.FailureRoot(), Within: e.Within, FlowRecord: it.FlowRecord, Submission: it.Submission,
		Form: it.Form, Digest: it.RawDigest, Version: it.Version, Variables: it.Variables, PlannedAt: it.Env.PlannedAt, Scope: it.Scope,
		Parent: it.Parent, Op: it.Op, Unclear: it.Unclear, Lineage: it.Lineage, Stranded: it.Stranded, File: it.Env.File,
		Conflict: it.Conflict,
	}
	if len(it.Raw) <= connector.MaxRecordBytes {
		f.Data = string(it.Raw)
	}
	if it.Open != nil {
		fs.inherit(f, it)
	}
	if fs.onlyListKnows(it) {
		f.ListedBy = e.ID
	}
	if it.RecordFault {
		f.Attempts++
		f.Parked = f.Parked || f.Attempts >= MaxAttempts || fs.Job.OnError == config.OnErrorIgnore
	}
	if it.refusedOutright() {
		f.Scope = afterRefusal(e)
	}
	f.Parked = f.Parked || e.CallerWaits(now) || fs.Cancelled() || !it.RecordFault && fs.LastChance()
	return f
}

// refusedOutright reports whether the item has failed for a fault of its own, and no write of it can have taken effect.
func (it *Item) refusedOutright() bool { return it.RecordFault && !it.Unclear }

// afterRefusal returns the scope of the write that follows one which was refused outright.
// It is a new one, because a target that remembers its answers must judge the record afresh.
func afterRefusal(e *queue.Entry) string { return e.ID + "!" }

// inherit gives a failure what still holds of the one that it replaces.
func (fs *Failures) inherit(f *queue.Failure, it *Item) {
	old, replayed := it.Open, it.replaysItsOwn()
	if it.Form == old.Form && it.Replays != nil {
		f.ListedBy = old.ListedBy
	}
	if f.Within.Job == "" {
		f.Within, f.FlowRecord = old.Within, old.FlowRecord
	}
	if it.Raw == nil && it.Op == old.Op {
		f.Form, f.Data, f.Blob, f.Digest, f.Version = old.Form, old.Data, old.Blob, old.Digest, old.Version
		f.Submission, f.Lineage, f.Stranded = cmp.Or(old.Submission, f.Submission), cmp.Or(old.Lineage, f.Lineage), old.Stranded
	}
	if f.Meta, f.Renews = old.Meta, replayed; replayed {
		f.Digest = cmp.Or(old.Digest, f.Digest) // read by its key, a record may look other than in the list
	}
	if replayed || f.Digest == old.Digest {
		f.Attempts, f.Parked = old.Attempts, old.Parked
	}
	// The retries that see to the record go on doing so, unless this run has its own.
	// A stranded record stays with its run, since no other has it among its steps.
	if it.Replays != nil || !fs.Retried() && !it.Stranded {
		f.Root = cmp.Or(old.Root, f.Root)
	}
}
