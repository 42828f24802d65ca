package ledger

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/laufwerk/laufwerk/shared/ledger/segment"
	"github.com/laufwerk/laufwerk/shared/record"
)

// In a segment, what the rows of one run tend to share is an entry's Common, and the rest its Value.
// Common begins with the state's place in states, and the flags. It has the upper half of At, which changes about hourly.
var states = []State{Delivered, Failed, Filtered, Dismissed, Removed, Forgotten}

const (
	flagUnclear = 1 << iota
	flagLocked
	flagNonceIsEntry
	flagWritten
	flagRemove
	// With these, Common ends with Leaving and Variables, and Value has a Locator and the version's Came.
	flagLeavingOrVariables
	flagLocator
	flagCame
)

// encoder turns rows into entries. Each is valid until the next.
type encoder struct{ entry segment.Entry }

func (e *encoder) encode(key string, r *Row) segment.Entry {
	flags := flag(r.Unclear, flagUnclear) | flag(r.Version.Locked, flagLocked) | flag(r.Written, flagWritten) |
		flag(r.Op == record.Remove, flagRemove) | flag(r.Leaving != 0 || r.Variables != "", flagLeavingOrVariables) |
		flag(r.Locator != "", flagLocator) | flag(r.Version.Came != 0, flagCame)
	nonce, at := r.Nonce, r.At.UnixMicro()
	if nonce == r.Entry {
		flags, nonce = flags|flagNonceIsEntry, ""
	}
	c := e.entry.Common[:0]
	c = append(c, byte(slices.Index(states, r.State)), flags, byte(r.Version.Stamp.Unit))
	c = binary.LittleEndian.AppendUint32(c, r.Mapping)
	c = binary.LittleEndian.AppendUint32(c, r.Shape)
	c = binary.LittleEndian.AppendUint32(c, uint32(at>>32))
	e.entry.Common = segment.AppendField(segment.AppendField(c, r.Entry), r.Version.Entry)
	if flags&flagLeavingOrVariables != 0 {
		e.entry.Common = append(binary.AppendVarint(e.entry.Common, int64(r.Leaving)), r.Variables...)
	}

	v := binary.LittleEndian.AppendUint64(e.entry.Value[:0], r.Digest)
	v = binary.LittleEndian.AppendUint64(v, r.Source)
	v = binary.LittleEndian.AppendUint32(v, uint32(at))
	v = binary.AppendVarint(v, at-r.Version.At)
	v = binary.AppendVarint(v, r.Version.Stamp.Value)
	v = binary.AppendVarint(v, r.Version.Seq)
	v = binary.AppendVarint(v, int64(r.Generation))
	if r.Locator != "" {
		v = segment.AppendField(v, r.Locator)
	}
	if r.Version.Came != 0 {
		v = binary.AppendVarint(v, r.Version.Came)
	}
	e.entry.Value = append(segment.AppendField(v, nonce), r.TargetKey...)

	e.entry.Key = append(e.entry.Key[:0], key...)
	return e.entry
}

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// decoder turns entries into rows.
type decoder struct {
	// texts has the entries' IDs, so that each is allocated once.
	texts                          map[string]string
	entry, versionEntry, variables string
}

// decode sets all of r but its ID.
func (d *decoder) decode(e segment.Entry, r *Row) {
	c, v := segment.Fields(e.Common), segment.Fields(e.Value)
	fixed := c.Take(3)
	flags := fixed[1]
	r.State, r.Version.Stamp.Unit = states[fixed[0]], record.Unit(fixed[2])
	r.Unclear, r.Version.Locked = flags&flagUnclear != 0, flags&flagLocked != 0
	r.Mapping, r.Shape = binary.LittleEndian.Uint32(c.Take(4)), binary.LittleEndian.Uint32(c.Take(4))
	at := int64(binary.LittleEndian.Uint32(c.Take(4))) << 32
	r.Entry, r.Version.Entry = d.intern(c.Field(), &d.entry), d.intern(c.Field(), &d.versionEntry)
	r.Written, r.Op, r.Leaving, r.Variables, r.Locator = flags&flagWritten != 0, record.Write, 0, "", ""
	if flags&flagRemove != 0 {
		r.Op = record.Remove
	}
	if flags&flagLeavingOrVariables != 0 {
		r.Leaving = int(c.Int())
		r.Variables = d.intern(c, &d.variables)
	}

	r.Digest, r.Source = binary.LittleEndian.Uint64(v.Take(8)), binary.LittleEndian.Uint64(v.Take(8))
	at |= int64(binary.LittleEndian.Uint32(v.Take(4)))
	r.At, r.Version.At = time.UnixMicro(at).UTC(), at-v.Int()
	r.Version.Stamp.Value, r.Version.Seq, r.Generation = v.Int(), v.Int(), int(v.Int())
	if flags&flagLocator != 0 {
		r.Locator = string(v.Field())
	}
	if r.Version.Came = 0; flags&flagCame != 0 {
		r.Version.Came = v.Int()
	}
	if r.Nonce = string(v.Field()); flags&flagNonceIsEntry != 0 {
		r.Nonce = r.Entry
	}
	r.TargetKey = string(v)
}

func (d *decoder) intern(text []byte, recent *string) string {
	if string(text) == *recent {
		return *recent
	}
	known, ok := d.texts[string(text)]
	if !ok {
		if d.texts == nil {
			d.texts = map[string]string{}
		}
		known = string(text)
		d.texts[known] = known
	}
	*recent = known
	return known
}

// unclearCommon is Row.markUnclear for an encoded row.
func unclearCommon(common []byte) []byte {
	common = bytes.Clone(common)
	common[0], common[1] = byte(slices.Index(states, Failed)), common[1]|flagUnclear
	return common
}

// fingerprint stands for a row's content. It is 0 where there is no row.
func fingerprint(r *Row) uint64 {
	if r.State == "" {
		return 0
	}
	e := new(encoder).encode("", r)
	return xxhash.Sum64(append(e.Common, e.Value...))
}
