//go:build upgrade

package simulation_test

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestUpgradeInTheStormLosesNothing(t *testing.T) {
	tell(t, func(seed uint64) variant {
		return variant{tells: "office", upgradeAfter: between(rand.New(rand.NewPCG(seed, 0)), 5*time.Minute, 20*time.Minute)}
	})
}

// It counts only what the target sees during the storm: a version that goes back or is booked twice, and a record that overwrites another.
func TestStoriesFindTheFaultsOfTheLastRelease(t *testing.T) {
	for _, name := range []string{"catalog", "feed", "webhooks", "crm"} {
		failed := 0
		for seed := range *histories {
			if live(t, *firstSeed+seed, variant{tells: name, upgradeAfter: storm + time.Second}).faultsInStorm > 0 {
				failed++
			}
		}
		if t.Logf("%s: %d of %d histories fail", name, failed, *histories); failed == 0 {
			t.Errorf("%s finds no fault", name)
		}
	}
}
