package twoway

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/ledger/pair"
	"github.com/laufwerk/laufwerk/shared/store"
	"github.com/laufwerk/laufwerk/shared/work/pipeline"
)

// visit is one attempt at bringing a record's twin in step with it. from is the record, and to its twin.
type visit struct {
	*Pair
	merge
	item *pipeline.Item
	// creations are the other job's.
	creations []*pair.Creation
	// insists says that the visit writes however long ago it has read the twin: the system may just be slow.
	insists bool
	// sentAt is when its write was about to leave.
	sentAt time.Time
}

// errHeldUp means that a visit has to start over, because somebody may have edited the twin since it was read.
var errHeldUp = errors.New("the twin was read too long ago")

func (v *visit) run(ctx context.Context) (err error) {
	if v.item.Removed() {
		return v.remove(ctx)
	}
	if v.from, err = v.own.load(ctx, v.item.ID.Key); err != nil {
		return err
	}
	if v.from.record == nil && v.from.Twin == "" {
		return v.own.refuse("`one` does not find the record; unless it has just been deleted, mend `one`")
	} else if v.from.record == nil {
		spare(v.item, pipeline.Absent)
		return nil
	}
	if err := v.findTwin(ctx); err != nil {
		return err
	}
	// A twin whose key the target has given out did exist. Any other is named before it is created.
	if v.to == nil || v.to.record == nil && v.own.linker == nil && v.from.Intent != nil && v.from.Intent.Creates {
		return v.create(ctx)
	}
	v.catchUp()
	winner := v.decide()
	if v.to.record == nil && winner == v.own.job.ID {
		return v.createAnew(ctx)
	}
	if v.to.record == nil && winner == v.opposite.job.ID {
		if err := v.noteTwin(ctx, toBeRemoved); err != nil {
			return err
		}
	}
	free, _ := v.split()
	if len(free) > 0 {
		err = v.update(ctx, free)
	}
	if err == nil {
		err = v.conclude()
	}
	switch {
	case err != nil || len(free) > 0:
	case winner == v.opposite.job.ID:
		spare(v.item, lostTo(winner))
	default:
		spare(v.item, pipeline.Unchanged)
	}
	return err
}

// update writes some fields to the twin.
func (v *visit) update(ctx context.Context, written []string) error {
	echo, err := v.echo(ctx, overlaid(v.to.record, v.from.mapped, written))
	if err != nil {
		return err
	}
	v.from.Intent = v.outcome(written, v.from.mapped, echo)
	if err := v.announce(); err != nil {
		return err
	}
	// A target that replaces the whole record gets its own values back for the other fields.
	var kept []string
	if !v.own.job.Target.Patches() {
		kept = names(v.from.mapped)
	}
	r := v.outgoing(ctx, overlaid(overlaid(nil, v.to.record, slices.Concat(kept, v.keyFields())), v.from.mapped, written))
	if v.own.linker != nil {
		err = v.sent(v.own.linker.Update(ctx, r))
	} else {
		err = v.write(ctx, v.own.target, &r)
	}
	if err != nil {
		return v.failed(err)
	}
	after := &party{Half: v.to.Half}
	if prompt, err := v.readBack(ctx, after); err != nil {
		return err
	} else if !prompt {
		v.to = after
		v.catchUp()
		return nil
	}
	// Only what the write has changed is its echo. Somebody may have edited another field meanwhile.
	changed := written
	if changedAt := v.opposite.job.Source.ChangedAt; changedAt != nil {
		if stamp, ok := changedAt.Field(); ok {
			changed = append(slices.Clone(written), stamp)
		}
	}
	echoed := overlaid(v.to.record, after.record, changed)
	if echo, err = v.echo(ctx, echoed); err != nil {
		return err
	}
	shown, unshown := v.shown(written, after.record)
	outcome := v.outcome(shown, echoed, echo)
	v.to.record, v.to.mapped = after.record, after.mapped
	if v.settle(outcome); unshown != nil {
		return v.saveWith(unshown)
	}
	return nil
}

// echo returns what the other job would make of the twin if it were as given, or nothing if its map fails on that.
func (v *visit) echo(ctx context.Context, record fields) (fields, error) {
	echo, err := v.opposite.mapFields(ctx, record)
	if connector.Blamed(err, connector.Refused) {
		return nil, nil
	}
	return echo, err
}

// keyFields returns those of the key fields that the twin has.
func (v *visit) keyFields() []string {
	patchesByURL := v.own.job.Target.HTTP != nil && v.own.job.Target.Patches()
	return slices.DeleteFunc(slices.Clone(v.own.job.KeyFields()), func(name string) bool {
		return v.to.record[name] == nil || patchesByURL || v.own.linker != nil
	})
}

// outgoing returns data as a record that is about to be sent to the target, addressed to the twin if there is one.
func (v *visit) outgoing(ctx context.Context, data fields) connector.Record {
	v.sentAt = v.Clock.Now()
	r := v.Outgoing([]*pipeline.Item{v.item})[0]
	r.Data, r.TargetKey = encode(data), ""
	r.IdempotencyKey = store.Digest(r.IdempotencyKey, string(r.Data))
	if v.to != nil && v.own.linker != nil {
		r.TargetKey = string(encode(v.opposite.keyOf(ctx, v.to.record)))
	} else if v.to != nil {
		r.ID.Key = v.to.Key
	}
	return r
}

// write sends one record to a target, which may set its TargetKey.
func (v *visit) write(ctx context.Context, target connector.Target, r *connector.Record) error {
	records := []connector.Record{*r}
	err := target.Write(ctx, records)
	if partial, ok := errors.AsType[connector.Partial](err); ok {
		if err = nil; partial[0] != nil {
			err = partial[0]
		}
	}
	*r = records[0]
	return v.sent(err)
}

// sent takes the answer to a write. One that has succeeded counts as unclear until what it has done is stored.
func (v *visit) sent(err error) error {
	v.item.Unclear = v.item.Unclear || err == nil
	return err
}

// failed takes back the intent of a write that is sure to have had no effect, and returns its error.
func (v *visit) failed(err error) error {
	e, judged := errors.AsType[*connector.Error](err)
	if v.item.Unclear = v.item.Unclear || !judged || e.Unclear; v.item.Unclear {
		return err
	}
	if v.from.Intent != nil && v.from.Intent.Creates {
		if forgetErr := v.own.side.Forget(v.Storage, v.from.Key); forgetErr != nil {
			return forgetErr
		}
		return err
	}
	v.from.Intent = nil
	return v.saveWith(err)
}

// promptly is how close to a write the twin has to be read, for no person's edit to have come between.
const promptly = 30 * time.Second

// readBack reads the twin after a write, and reports whether that was prompt.
func (v *visit) readBack(ctx context.Context, twin *party) (prompt bool, err error) {
	err = v.Persist(ctx, func() error { return v.opposite.read(ctx, twin) })
	if err == nil && twin.record == nil {
		err = v.opposite.refuse("`one` does not find the record %q, which has just been written; both jobs must know it by one key", twin.Key)
	}
	return v.Clock.Now().Sub(v.sentAt) < promptly, err
}

// shown returns the written fields that the twin shows, and an error if there is another. Edits of that would be overwritten unseen.
func (v *visit) shown(written []string, twin fields) (shown []string, err error) {
	for _, name := range written {
		if _, has := twin[name]; has || digest(v.from.mapped[name]) == "" {
			shown = append(shown, name)
		} else {
			err = v.opposite.refuse("`one` does not return the field %q, which %s has written; map each field to the name by which it is read",
				name, v.own.name())
		}
	}
	return shown, err
}

// save stores both halves, or the one of a record that has no twin.
func (v *visit) save(with ...store.Value) error {
	var c store.Change
	if c.Put(v.from.Half); v.to != nil {
		c.Put(v.to.Half)
	}
	for _, value := range with {
		c.Overwrite(value)
	}
	if err := v.Store.Commit(v.Storage, &c); err != nil {
		return err
	}
	return v.Keep(v.Storage) // a write may follow, and only the worker that has the lease may send it
}

// announce saves before a write that overwrites or removes the twin.
func (v *visit) announce() error {
	if err := v.save(); err != nil || v.insists || v.Clock.Now().Sub(v.to.readAt) < promptly {
		return err
	}
	v.from.Intent = nil
	return errors.Join(errHeldUp, v.save())
}

// saveWith saves, and returns the record's fault unless that fails.
func (v *visit) saveWith(recordFault error) error {
	if err := v.save(); err != nil {
		return err
	}
	v.item.Unclear = false
	return recordFault
}
