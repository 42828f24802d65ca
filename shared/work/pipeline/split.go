package pipeline

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/expr"
	"github.com/laufwerk/laufwerk/shared/ledger"
	"github.com/laufwerk/laufwerk/shared/record"
)

// NoChildren is why a record is skipped of which the split makes nothing.
const NoChildren = "it has no children"

// maxRosterBytes keeps a parent's row within an item of the table.
const maxRosterBytes = 128 << 10

// Split is the stage that makes children of mapped records. Each child goes through all stages as a record of its own.
//
// A parent is never written, but has a row in the ledger. That has its version, so that an older one adds no child,
// and as its locator the roster: the children that the target may hold. It is stored before any of them is written.
type Split struct{ *Pipeline }

// Apply implements Stage. It holds each parent, so that its children come first.
func (s Split) Apply(items []*Item) error {
	parents := those(items, func(it *Item) bool {
		return it.Parent == "" && !it.isSplit && !it.Cleared && it.transformed && !it.anonymous && (it.Pending() || it.Reason == Filtered)
	})
	ids := make([]record.ID, len(parents))
	for i, it := range parents {
		ids[i] = it.ID
		it.Hold()
	}
	view, err := s.Ledger(s.Job).Read(s.Hard, ids)
	if err != nil {
		return err
	}
	var rows []ledger.Row
	var noted []*Item
	outcomes, rules := map[*Item]outcome{}, NewRules(s.Slice)
	for i, it := range parents {
		o, err := s.split(it, &view.Rows[i], &rules)
		if err != nil {
			return err
		}
		if outcomes[it] = o; o.row != nil && s.Plan.UsesLedger {
			rows, noted = append(rows, *o.row), append(noted, it)
		}
	}
	if len(rows) > 0 {
		stale, err := view.Note(s.Hard, rows)
		if err != nil {
			return err
		}
		for _, i := range stale {
			delete(outcomes, noted[i]) // another run has had the parent meanwhile
		}
	}
	for it, o := range outcomes {
		o.apply(it)
	}
	return nil
}

// outcome is what becomes of a parent, once the ledger has taken its row.
type outcome struct {
	children []*Item
	row      *ledger.Row
	outdated bool
	fault    *connector.Error
}

func (o outcome) apply(it *Item) {
	it.isSplit, it.children, it.held = true, o.children, len(o.children) > 0
	switch {
	case o.fault != nil:
		it.Fail(o.fault)
		it.Digest = 0
		return
	case o.outdated:
		it.Result, it.Op, it.Digest = Result{Status: record.Skipped, Reason: Outdated, Unchanged: it.Listed}, record.Write, 0
	case len(o.children) > 0:
		it.Result = Result{Status: record.Skipped, Silent: true, Unchanged: true}
	case it.Pending() && it.Op == record.Remove:
		it.Skip(NotInTarget)
	case it.Pending():
		it.Skip(NoChildren)
	}
	it.transformed = false // so that the ledger's stage leaves its row alone
}

func (s Split) split(it *Item, old *ledger.Row, rules *Rules) (o outcome, err error) {
	if o.outdated = known(old) && rules.outdated(it, old); o.outdated {
		return o, nil
	}
	if it.Pending() && it.Op == record.Write {
		o.children, err = s.Transform.Children(s.Hard, it)
	}
	if e, own := errors.AsType[*expr.Error](err); own {
		return outcome{fault: connector.Errorf(connector.Refused, "%s", e)}, nil
	} else if e, own := errors.AsType[*connector.Error](err); own {
		return outcome{fault: e}, nil
	} else if err != nil {
		return o, err
	}
	roster := make([]record.ID, len(o.children))
	for i, child := range o.children {
		roster[i] = child.ID
	}
	departed, err := s.departed(old, roster)
	if err != nil {
		return o, err
	}
	text, _ := json.Marshal(slices.Concat(roster, departed)) //nolint:errchkjson // It has only strings.
	if len(text) > maxRosterBytes {
		return outcome{fault: connector.Errorf(connector.Refused, "split: the children's keys together are larger than the limit of %d KB", maxRosterBytes>>10)}, nil
	}
	if it.Op == record.Remove || s.Job.RemovesMissing() {
		for _, id := range departed {
			child := it.child(s.Job.ID, id)
			child.Raw = nil
			child.Remove()
			o.children = append(o.children, child)
		}
	}
	o.row = s.rowOf(it, old, string(text))
	return o, nil
}

// departed returns the children on a parent's roster that it no longer has, unless they are known to have left the target.
func (s Split) departed(parent *ledger.Row, children []record.ID) (departed []record.ID, err error) {
	_ = json.Unmarshal([]byte(parent.Locator), &departed) // a record that was not split before has no roster
	present := make(map[record.ID]bool, len(children))
	for _, id := range children {
		present[id] = true
	}
	if departed = slices.DeleteFunc(departed, func(id record.ID) bool { return present[id] }); len(departed) == 0 {
		return nil, nil
	}
	view, err := s.Ledger(s.Job).Read(s.Hard, departed)
	if err != nil {
		return nil, err
	}
	departed = nil
	for _, row := range view.Rows {
		if row.State != ledger.Removed {
			departed = append(departed, row.ID)
		}
	}
	return departed, nil
}

// rowOf returns a parent's new row, or nil if the old one still holds.
func (s Split) rowOf(it *Item, old *ledger.Row, roster string) *ledger.Row {
	row := &ledger.Row{ID: it.ID, State: ledger.Delivered, Version: it.Version, Digest: it.Digest, Locator: roster, Entry: s.Entry.ID, At: s.Store.Now()}
	if !it.Pending() {
		row.State = ledger.Filtered
	} else if it.Op == record.Remove {
		row.State = ledger.Removed
	}
	if row.Version.Stamp.IsZero() && it.Op == record.Remove {
		row.Version.Stamp = old.Version.Stamp
	}
	if it.Fresh && row.State == old.State && row.Digest == old.Digest && row.Version.Stamp == old.Version.Stamp && roster == old.Locator {
		return nil
	}
	row.Version = row.Version.Follow(old.Version)
	return row
}
