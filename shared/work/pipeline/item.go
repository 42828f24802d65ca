package pipeline

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// Item is a record on its way through a run. It passes each stage in turn, unless one holds it for the next round.
// An item that has failed or is skipped goes on as well, so that the ledger hears of it.
type Item struct {
	*run.Binding
	ID   record.ID
	Form queue.Form
	// Version orders it among the record's other versions.
	Version record.Version
	// Raw is the record as the source gave it, and Data as it is mapped. RawDigest and Digest stand for them.
	Raw, Data         json.RawMessage
	RawDigest, Digest uint64
	// Fault is why the source could not make a record of it, and StampFault why its change time cannot be read.
	Fault, StampFault *connector.Error

	// Wanted says that it has yet to be read by its key, and Fresh that this run has read it from the source.
	Wanted, Fresh bool
	// Listed says that it is from the job's own list.
	Listed bool
	// Moved says that this reading of the list may have had it before, with another stamp and so in another place.
	Moved bool
	// Forced says that it is written even if it has not changed.
	Forced bool
	// BeforeLedger says that a release without a ledger has dealt with this version.
	BeforeLedger bool
	// Stranded says that Raw is the record as a flow has mapped it.
	Stranded bool
	// Replays is the open failure that it tries again, and Open the one that its ID has now.
	Replays, Open *queue.Failure
	// Submission is the one whose content it is, and FlowRecord the flow's record that it came from, if any.
	Submission, FlowRecord string
	// Lineage names the records that it was made of.
	Lineage record.Lineage
	// Scope sets its idempotency key apart from that of another intended write of the same data.
	Scope string
	// Receipt is set on the item that follows the last record of a file: see connector.Inbox.
	Receipt string

	// ListedAs is as in a pages.Row.
	ListedAs string

	// Unclear says that a write of it may have taken effect although it has failed.
	Unclear bool
	// Conflict stands for the values that stand against each other in a two-way pair, if it fails for that.
	Conflict string
	// Op is what the target is asked to do. Backup is set if the job keeps what the target held.
	Op     record.Op
	Backup *Backup
	Removal
	family

	Result
	// Batch is where it came from.
	Batch *Batch

	// index, fingerprint and sum say where to go on after it: see run.Position.
	index            int
	fingerprint, sum uint64
	transformed      bool
	// anonymous says that its key is made up, and known to no other run.
	anonymous bool
	// newest is the last item with the same key in its chunk or on its page, if a later one is known.
	newest *Item
	delivery

	// held keeps it from the further stages of this round, and done says that it is through all of them.
	held, done bool
}

// Result is what has become of an item. Without a status it succeeds once it is through all stages.
type Result struct {
	Status record.Status
	Reason string
	Err    *connector.Error
	// RecordFault says that Err is the record's own fault, and no sign of an outage.
	RecordFault bool
	// Unchanged says that the run has found no news in it, and HandedOn that successors and chains get it all the same.
	Unchanged, HandedOn bool
	// Ignored items leave the ledger and the open failure of their ID as they are. Silent ones have no result.
	Ignored, Silent bool
	// Due says that the record is to leave the target, once the guard lets it.
	Due bool
}

// Why a record is skipped.
const (
	Filtered  = "filtered out"
	Unchanged = "unchanged"
	Outdated  = "outdated: a newer version has come"
	Parked    = "parked, and unchanged since"
	Dismissed = "dismissed, and unchanged since"
	Absent    = "not in the source"
	Overtaken = "a later run has dealt with it"
)

// Pending reports whether the item has neither failed nor been skipped.
func (it *Item) Pending() bool { return it.Status == record.Succeeded }

// Delivered reports whether the target has the record, so that it is handed on.
func (it *Item) Delivered() bool { return it.Pending() || it.HandedOn }

// Hold keeps the item from the further stages. It starts over in the next round, with what it has so far.
func (it *Item) Hold() { it.held = true }

// Skip gives the item that result.
func (it *Item) Skip(reason string) { it.Result = Result{Status: record.Skipped, Reason: reason} }

// Ignore skips the item, and leaves the ledger and its open failure as they are. Without a reason it has no result.
func (it *Item) Ignore(reason string) {
	it.Result = Result{Status: record.Skipped, Reason: reason, Ignored: true, Silent: reason == ""}
}

// Drop skips the item without a result. Its open failure is closed.
func (it *Item) Drop() { it.Result = Result{Status: record.Skipped, Silent: true} }

// maxErrorBytes keeps a message that quotes its record from outgrowing the items that hold it.
const maxErrorBytes = 2000

// Fail gives the item that result.
func (it *Item) Fail(err *connector.Error) {
	if len(err.Message) > maxErrorBytes {
		clipped := *err
		clipped.Message, err = strings.ToValidUTF8(err.Message[:maxErrorBytes], "")+"…", &clipped
	}
	it.Result = Result{Status: record.Failed, Err: err, RecordFault: err.Blame == connector.Refused}
}

// Refuse fails the item for a fault of its own.
func (it *Item) Refuse(format string, args ...any) {
	it.Fail(connector.Errorf(connector.Refused, format, args...))
}

// Want has the item read by its key.
func (it *Item) Want(key string) {
	if it.Wanted = true; it.ID.Key != key {
		it.ID = record.ID{Key: key, Address: it.Address}
	}
}

// Mapped gives the item its data, which needs no transforming.
func (it *Item) Mapped(data json.RawMessage) {
	it.Data, it.Digest, it.transformed = data, xxhash.Sum64(data), true
}

// Strand says that the item's Raw is a record as its flow has mapped it.
func (it *Item) Strand() {
	it.Mapped(it.Raw)
	it.Stranded, it.RawDigest, it.anonymous = true, it.Digest, it.Form != queue.Whole
}

// round takes items through the stages, and marks those as done that none has held.
// This is the only place where an item moves on.
func round(stages []Stage, items []*Item) error {
	items = those(items, func(it *Item) bool { return !it.done })
	for _, it := range items {
		it.held = false
	}
	for _, stage := range stages {
		if len(items) == 0 {
			return nil
		}
		err := stage.Apply(items)
		if items = those(items, func(it *Item) bool { return !it.held && !it.done }); err != nil {
			// The last stage has delivered those that it does not hold, whatever has stopped it.
			if stage == stages[len(stages)-1] {
				finish(items)
			}
			return err
		}
	}
	finish(items)
	return nil
}

func finish(items []*Item) {
	for _, it := range items {
		it.done = true
	}
}

// those returns the items that pass a test. The result may be items itself.
func those(items []*Item, test func(*Item) bool) []*Item {
	first := slices.IndexFunc(items, func(it *Item) bool { return !test(it) })
	if first < 0 {
		return items
	}
	passed := slices.Clip(items[:first])
	for _, it := range items[first+1:] {
		if test(it) {
			passed = append(passed, it)
		}
	}
	return passed
}
