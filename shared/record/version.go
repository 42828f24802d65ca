package record

import (
	"cmp"
	"strings"
	"time"
)

// Version places one state of a record among its others.
type Version struct {
	// Stamp is the record's own change time, if its job has changedAt.
	Stamp Stamp `json:"stamp,omitzero"`
	// At is when Laufwerk acknowledged or read the record, in microseconds since 1970.
	// Follow may put it off, and Came is then the true time.
	At   int64 `json:"at,omitempty"`
	Came int64 `json:"came,omitempty"`
	// Entry is the run that it came with, and Seq its number there. They order versions with the same At.
	Entry string `json:"entry,omitempty"`
	Seq   int64  `json:"seq,omitempty"`
	// Locked says that it was read under its job's lock. Of two such readings the later is newer, whatever the clocks say.
	Locked bool `json:"locked,omitempty"`
}

// Arrival orders two versions by when they reached Laufwerk.
func (v Version) Arrival(other Version) int {
	return cmp.Or(cmp.Compare(v.At, other.At), strings.Compare(v.Entry, other.Entry), cmp.Compare(v.Seq, other.Seq))
}

// Change orders two versions by their stamps. It returns 0 if those are equal, or say nothing.
func (v Version) Change(other Version) int {
	if v.Stamp == other.Stamp || !v.credible() || !other.credible() {
		return 0
	}
	a, isTime := v.Stamp.AsTime()
	b, alsoTime := other.Stamp.AsTime()
	switch {
	case isTime && alsoTime:
		return a.Compare(b)
	case isTime || alsoTime:
		return 0
	}
	return cmp.Compare(v.Stamp.Value, other.Stamp.Value)
}

// Compare orders two versions by their stamps, or else by their arrival. With one stamp, that is when each truly came.
func (v Version) Compare(other Version) int {
	if v.Stamp == other.Stamp && !v.Stamp.IsZero() {
		return v.asItCame().Arrival(other.asItCame())
	}
	return cmp.Or(v.Change(other), v.Arrival(other))
}

// Follow returns v as it takes the place of old. It then also arrives later, since the jobs that it is handed on to get no stamp.
func (v Version) Follow(old Version) Version {
	switch order := v.Compare(old); {
	case v.Arrival(old) >= 0:
	case order == 0: // the same version once more
		v.At, v.Came = old.At, old.Came
	case order > 0:
		v.At, v.Came = old.At+1, v.asItCame().At
	default: // a later reading, by a clock that is behind
		v.At, v.Came, v.Entry, v.Seq = old.At, 0, old.Entry, old.Seq+1
	}
	return v
}

func (v Version) asItCame() Version {
	v.At, v.Came = cmp.Or(v.Came, v.At), 0
	return v
}

// credible reports whether the stamp can be a change time. One that lay more than a day ahead when it arrived,
// such as the year 9999, would make every later change look outdated. A day leaves room for any time zone.
func (v Version) credible() bool {
	t, isTime := v.Stamp.AsTime()
	return !v.Stamp.IsZero() && (!isTime || t.Sub(time.UnixMicro(v.At)) <= 24*time.Hour)
}
