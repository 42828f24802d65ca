package simulation_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
)

// variant is the story that a history tells, and perhaps a safeguard that it goes without.
type variant struct {
	tells  string
	traced bool
	// share is how many slow runs a connection may have. Left out, it goes by the seed.
	share int
	// upgradeAfter, if set, is how long the history runs on the last release.
	upgradeAfter time.Duration

	noFencing, noSweeper bool
	// newKeys gives each write another idempotency key on its way.
	newKeys bool
	// edits changes the story's document.
	edits *strings.Replacer
	// forgets picks items that the table acknowledges and does not store.
	forgets func(platform.Item) bool
}

func itemsOf(prefix string) func(platform.Item) bool {
	return func(item platform.Item) bool { return strings.HasPrefix(item.PK, prefix) }
}

func TestMissingSafeguardIsCaught(t *testing.T) {
	edit := strings.NewReplacer
	salvage := func(item platform.Item) bool { return bytes.Contains(item.Body, []byte(`"salvage":true`)) }
	for name, c := range map[string]struct {
		variant
		// symptom is a part of the fault that must be found.
		symptom string
	}{
		"fencing":              {variant{tells: "webhooks", noFencing: true}, "entry"},
		"sweeper":              {variant{tells: "crm", noSweeper: true}, "is not listed"},
		"overlap":              {variant{tells: "catalog", edits: edit("overlap: 15m", "overlap: 0")}, "is not listed"},
		"refusals in a 200":    {variant{tells: "catalog", edits: edit("write:", `refused: "null", write:`)}, "is not listed"},
		"totals of a list":     {variant{tells: "catalog", edits: edit("param: after", "param: after, end: .next == null")}, "is not listed"},
		"ledger of a feed":     {variant{tells: "feed", forgets: itemsOf("LEDGER#")}, "goes back"},
		"ledger of webhooks":   {variant{tells: "webhooks", forgets: itemsOf("LEDGER#")}, "goes back"},
		"idempotency keys":     {variant{tells: "feed", newKeys: true}, "twice"},
		"owners of links":      {variant{tells: "crm", forgets: itemsOf("OWNER#")}, "overwrites"},
		"listing on cancelled": {variant{tells: "webhooks", forgets: salvage}, "is not listed"},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := uint64(1); seed <= 50; seed++ {
				faults := live(t, seed, c.variant).faults
				if i := slices.IndexFunc(faults, func(fault string) bool { return strings.Contains(fault, c.symptom) }); i >= 0 {
					t.Logf("seed %d: %s", seed, faults[i])
					return
				}
			}
			t.Error("fifty histories did not miss it")
		})
	}
}
