package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/laufwerk/laufwerk/shared/expr"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/jsonscan"
	"github.com/laufwerk/laufwerk/shared/ledger"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
)

// A removal that follows from a list takes two steps. First the ledger only notes that the record is due to leave.
// Once the whole list is read and the guard has counted them, package deletions sends those records through the
// stages again, as cleared. Any other removal is carried out at once.

// Why a deleted record is not removed.
const (
	NotInTarget = "deleted, and not in the target"
	Kept        = "deleted, and kept in the target by a user"
	Displaced   = "deleted, and another record has its place in the target"
)

// Removal is what the stages know of a record that may have to leave the target.
type Removal struct {
	// Locator is the part of the mapped record that addresses it in the target: see config.Locating.
	Locator string
	// Cleared says that the guard or a user has let the removal through.
	Cleared bool
	// Displaced says that another record now has its place in the target, which must not be removed.
	Displaced bool
	// vague says that what is left of a deleted record may not tell its address.
	vague bool
	// sought is the record that is to be removed unless the source still has it.
	sought record.ID
}

// Remove makes the item the removal of its record.
func (it *Item) Remove() {
	it.Op, it.Result, it.transformed = record.Remove, Result{}, true
	it.Data, it.Digest = nil, 0
}

// RemoveIfAbsent has the item's record read by its key, and removed unless the source still has it.
func (it *Item) RemoveIfAbsent() { it.sought, it.Wanted = it.ID, true }

// Removed reports whether the item is a deletion that the run has passed on.
func (it *Item) Removed() bool { return it.Op == record.Remove && it.Pending() && it.Digest == 0 }

// deleted reports whether the source marks a record as deleted.
func (t *Transform) deleted(ctx context.Context, it *Item, value *expr.Record) (bool, error) {
	when := t.Job.DeletedWhen()
	if when == nil {
		return false, nil
	}
	marked, err := when.Of(ctx, value, it.Env)
	return expr.Truthy(marked), within("deletions.when", err)
}

// identifyRemoval makes a removal of a record that is deleted or filtered out. Its mapped form may be part of its ID,
// but what is left of a deleted record need not pass the map.
func (t *Transform) identifyRemoval(ctx context.Context, it *Item, value *expr.Record, env *expr.Env) error {
	err := t.mapRecord(ctx, it, value, env)
	if err == nil && t.Job.Split == nil {
		err = t.address(ctx, it)
	}
	if ctx.Err() != nil {
		return errors.Join(ctx.Err(), err)
	}
	result := it.Result
	it.vague = len(t.Locating.Fields) > 1 && t.Locating.Unique && t.Job.Split == nil && it.Pending() && it.ID.Address == ""
	if it.anonymous && it.Pending() {
		return FaultIn("deletions.when", mistake("the record is marked as deleted, but has no key to remove it by"))
	}
	it.Remove()
	it.Result = result
	return nil
}

// maxLocatorBytes bounds what the ledger keeps of one record.
const maxLocatorBytes = 64 << 10

// locate notes what the target will need to remove a mapped record. A job may get its deletions later, so all syncs do.
func (t *Transform) locate(it *Item) error {
	switch l := t.Locating; {
	case l.Whole && t.Job.Deletions != nil:
		it.Locator = string(it.Data)
	case len(l.Fields) > 0:
		it.Locator = pick(it.Data, l.Fields)
	}
	if len(it.Locator) <= maxLocatorBytes {
		return nil
	}
	if it.Locator = ""; t.Job.Deletions == nil {
		return nil
	}
	return FaultIn("deletions", mistake("the target needs more than %d KB of the record to remove it; "+
		"have `remove` and `read` name the fields that they use, such as .sku", maxLocatorBytes>>10))
}

// checkLocator fails a removal for which the ledger lacks a field of the URL: the request might hit other records.
func (t *Transform) checkLocator(it *Item) {
	if !it.Removed() || t.Locating.Whole && it.Locator != "" {
		return
	}
	for _, name := range t.Locating.Required {
		if pick(it.Data, []string{name}) == "{}" {
			it.Refuse("`remove` needs the field %q, which the ledger does not have of this record; remove it in the target, and dismiss this", fault.Plain(name))
			return
		}
	}
}

// pick returns an object with only the named members.
func pick(object []byte, names []string) string {
	picked, found := append(make([]byte, 0, 64), '{'), 0
	for name, value := range jsonscan.Members(object) {
		i := slices.IndexFunc(names, func(wanted string) bool { return wanted == string(name) })
		if i < 0 {
			continue
		}
		if found++; found > 1 {
			picked = append(picked, ',')
		}
		if picked = append(append(jsonscan.AppendQuote(picked, names[i]), ':'), value...); found == len(names) {
			break
		}
	}
	return string(append(picked, '}'))
}

// Removes reports whether an item takes its record out of the target, now or once the guard lets it.
func (r *Rules) Removes(it *Item, old *ledger.Row) bool {
	return r.isRemoval(it, old) && old.InTarget() && !it.Displaced && !r.outdated(it, old) && (!r.guards(it) || !r.Keeps(old))
}

// isRemoval reports whether an item is a deletion. A record that the filter leaves out is one only if it was delivered.
func (r *Rules) isRemoval(it *Item, old *ledger.Row) bool {
	return it.Op == record.Remove && !it.anonymous &&
		(it.Pending() || it.Reason == Filtered && (old.InTarget() || r.repeatsRemoval(it, old)))
}

// repeatsRemoval reports whether the item's removal has failed, or was carried out by this run just before a crash.
func (r *Rules) repeatsRemoval(it *Item, old *ledger.Row) bool {
	return old.Op == record.Remove && (old.State == ledger.Failed ||
		old.State == ledger.Removed && old.Entry == r.Entry.ID && !it.Listed && (it.Cleared || it.Version.Compare(old.Version) == 0))
}

func (r *Rules) guards(it *Item) bool {
	return r.Plan.Source == queue.FromList && cmp.Or(it.whole, it).Replays == nil && !it.Cleared
}

// Keeps reports whether a user has rejected, dismissed or undone a record's removal. No list asks for it again.
func (r *Rules) Keeps(row *ledger.Row) bool {
	return r.Deletions.Keeps(row.Leaving) || row.State == ledger.Dismissed && row.Op == record.Remove
}

// removing is decide for a deletion that is not outdated.
func (r *Rules) removing(it *Item, old *ledger.Row, d decision) (decision, ledger.Row) {
	row := *old
	row.Version, row.Entry, row.At = it.Version, r.Entry.ID, r.now
	if row.Version.Stamp.IsZero() {
		row.Version.Stamp = old.Version.Stamp // so that no older version brings the record back
	}
	row.Version = row.Version.Follow(old.Version)
	repeats, repeatedPass := r.repeatsRemoval(it, old), it.Listed && r.Pass.Number > 0
	skipped := func(reason string) Result {
		return Result{Status: record.Skipped, Reason: reason, Unchanged: it.Listed, Silent: repeatedPass || it.Raw == nil}
	}
	switch {
	case it.Cleared && (old.Leaving == 0 && !repeats || !it.Fresh && it.Version.Arrival(old.Version) < 0):
		d.result = Result{Status: record.Skipped, Ignored: true, Silent: true} // it has come back, or is due once more further on
	case it.Displaced:
		row.State, row.Digest, row.Leaving = ledger.Removed, 0, 0
		d.action, d.result = note, Result{Status: record.Skipped, Reason: Displaced}
	case !old.InTarget() && !repeats:
		row.State, row.Digest, row.Op, row.Unclear = ledger.Removed, 0, record.Write, false
		if d.result = skipped(NotInTarget); old.State != ledger.Removed || !it.Fresh || row.Version.Stamp != old.Version.Stamp {
			d.action = note
		}
	case r.guards(it) && r.Keeps(old):
		d.result = skipped(Kept)
	case r.guards(it) && !repeats:
		r.markDue(old, &row, &d, repeatedPass)
	default:
		r.intendRemoval(it, old, &row, &d)
	}
	d.version, d.locator = row.Version, old.Locator
	return d, row
}

// markDue notes that a record is to leave once the guard lets it.
func (r *Rules) markDue(old, row *ledger.Row, d *decision, repeatedPass bool) {
	d.result = Result{Status: record.Skipped, Silent: true}
	waits := r.Deletions.Waits(old.Leaving)
	switch {
	case waits && !r.Plan.FindsMissing:
		return // only a run that sees all of them may decide anew
	case repeatedPass && old.Leaving != 0 && old.Entry == r.Entry.ID && old.Version.Seq <= r.Pass.Taken:
		return
	case !waits:
		row.Leaving = r.Deletions.Last + 1
	}
	d.action, d.result.Due = note, true
}

func (r *Rules) intendRemoval(it *Item, old, row *ledger.Row, d *decision) {
	row.State, row.Op, row.Digest, row.Unclear, row.Leaving = ledger.Removed, record.Remove, 0, false, 0
	d.action, d.result, d.scope, d.unclear = write, Result{}, r.Entry.ID+"."+it.Scope, old.Unclear && old.Op == record.Remove
	if r.repeatsRemoval(it, old) {
		d.key = r.keyOf(old)
	}
	row.Nonce = nonceOf(d)
}

// located gives a removal the data that addresses its record, which the source no longer has.
func (it *Item) located(locator string) {
	if it.Locator, it.Data = locator, json.RawMessage(locator); locator == "" {
		it.Data = json.RawMessage("{}")
	}
}

// Readdress is the stage that finds in the ledger the address of a deleted record that has little more than its key left.
type Readdress struct{ *Pipeline }

// Apply implements Stage. A key that has several addresses keeps none, since it is not known which is meant.
func (r Readdress) Apply(items []*Item) error {
	const mostAddresses = 100
	items = those(items, func(it *Item) bool { return it.vague && it.Removed() })
	return store.Each(len(items), func(i int) error {
		it := items[i]
		rows, _, err := r.Ledger(r.Job).List(r.Hard, it.ID.Key, "", mostAddresses)
		rows = slices.DeleteFunc(rows, func(row ledger.Row) bool { return !row.Written || row.Variables != it.Steering })
		if it.vague = err != nil; len(rows) == 1 {
			it.ID = rows[0].ID
		}
		return err
	})
}
