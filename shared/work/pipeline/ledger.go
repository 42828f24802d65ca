package pipeline

import (
	"slices"

	"github.com/laufwerk/laufwerk/shared/ledger"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// Ledger is the stage that compares each record with what the job's ledger knows of it. It skips what needs no write,
// and takes the turn of each other record, so that no other run writes it until the round is over.
type Ledger struct {
	*Pipeline
	Rules Rules

	// bulky is set if the round has stored enough rows to have added a segment.
	bulky bool
	turn  *ledger.Turn
	// writes are the items of the turn, with the rows that they had and those that they are to have.
	writes  []*Item
	before  []*ledger.Row
	intents []ledger.Row
	// decisions and outcomes are kept for their memory only.
	decisions []decision
	outcomes  []ledger.Row
}

// Apply implements Stage. It holds a record that another run is writing, or has written just now.
func (l *Ledger) Apply(items []*Item) error {
	if items = those(items, l.judges); len(items) == 0 {
		return nil
	}
	ids := make([]record.ID, len(items))
	for i, it := range items {
		ids[i] = it.ID
	}
	view, err := l.read(items, ids)
	if err != nil {
		return err
	}
	var doubted []*Item
	for i, it := range items {
		if view.Busy[i] {
			it.Hold()
		} else if l.Rules.doubts(it, &view.Rows[i]) {
			doubted = append(doubted, it)
		}
	}
	if err := l.confirm(doubted); err != nil {
		return err
	}

	var notes []ledger.Row
	var noted []*Item
	l.decisions = slices.Grow(l.decisions[:0], len(items))
	decisions := l.decisions[:len(items)]
	l.intents = slices.Grow(l.intents, len(items))
	l.Rules.now = l.Store.Now()
	for i, it := range items {
		if it.ID != ids[i] {
			it.Hold() // the second reading has another address
		}
		if it.held {
			continue
		}
		it.Moved = it.Moved || l.Rules.moved(it, &view.Rows[i])
		catchUp(it, &view.Rows[i])
		var row ledger.Row
		switch decisions[i], row = l.Rules.decide(it, &view.Rows[i]); decisions[i].action {
		case note:
			notes, noted = append(notes, row), append(noted, it)
		case write:
			l.intents, l.writes, l.before = append(l.intents, row), append(l.writes, it), append(l.before, &view.Rows[i])
		}
	}
	if err := l.store(view, notes, noted); err != nil {
		return err
	}
	for i, it := range items {
		if !it.held {
			decisions[i].apply(it)
			l.Transform.checkLocator(it)
		}
	}
	return nil
}

// read returns the items' rows. For a record that was sent alone a guess is enough, if a row is then stored on top of it.
func (l *Ledger) read(items []*Item, ids []record.ID) (*ledger.View, error) {
	book := l.Ledger(l.Job)
	if it := items[0]; len(items) == 1 && !it.Fresh {
		if view := book.Guess(l.Hard, it.ID); view != nil {
			if d, _ := l.Rules.decide(it, &view.Rows[0]); d.action != leave {
				return view, nil
			}
		}
	}
	return book.Read(l.Hard, ids)
}

// judges reports whether the ledger has a say about an item. One that lacks its key is there only if it has been dismissed.
func (l *Ledger) judges(it *Item) bool {
	return it.transformed && !it.Ignored && !it.Silent && (!it.anonymous || it.Listed && l.Job.Source.Key != nil)
}

// store notes the rows that need no write and takes the turns of the others. It holds the items whose rows have changed meanwhile.
func (l *Ledger) store(view *ledger.View, notes []ledger.Row, noted []*Item) (err error) {
	if l.bulky = len(notes)+len(l.intents) > 16; len(notes)+len(l.intents) == 0 {
		return nil
	}
	if err := l.Keep(l.Storage); err != nil {
		return err
	}
	if len(notes) > 0 {
		stale, err := view.Note(l.Hard, notes)
		if err != nil {
			return err
		}
		for _, i := range stale {
			noted[i].Hold()
		}
	}
	if len(l.intents) > 0 {
		// A record that came with its run is met again after a crash, and gets the same idempotency key.
		// If it is the run's only one, the run's end also says that it has been written, unless a cancelled run would not meet it again.
		sent := l.Plan.Source == queue.FromInput && l.Progress.Phase == run.Reading
		options := ledger.Options{Lazy: sent, Presumed: sent && l.alone && l.Plan.Replay == queue.ReplayNone && l.Entry.ListsOnCancel(l.Plan)}
		if l.turn, err = view.Begin(l.Hard, ledger.Holder{Entry: l.Entry.ID, Lease: l.Entry.Lease.Number}, l.intents, options); err != nil {
			return err
		}
		for i, granted := range l.turn.Granted {
			l.writes[i].held = !granted
		}
	}
	return nil
}

// Release implements Releaser. It stores what has become of the writes, and gives up their turns.
func (l *Ledger) Release() (err error) {
	if l.turn != nil {
		l.outcomes = append(l.outcomes[:0], l.intents...)
		for i, it := range l.writes {
			l.Rules.settle(it, l.before[i], &l.outcomes[i])
		}
		err = l.turn.Settle(l.Storage, l.outcomes)
	}
	l.turn, l.writes, l.before, l.intents = nil, l.writes[:0], l.before[:0], l.intents[:0]
	if l.bulky {
		l.CompactLedger()
	}
	return err
}
