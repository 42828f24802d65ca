package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// modestMemory is what the Go runtime of a server keeps to while that is easy. The program itself comes on top.
const modestMemory = 112 << 20

// limitMemory has garbage collected before it doubles a large heap. The limit follows what is in use,
// because a fixed one would have a server that needs more do little but collect. GOMEMLIMIT replaces it.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(inUse)
	needed := int64(inUse[0].Value.Uint64() + inUse[1].Value.Uint64())
	debug.SetMemoryLimit(max(modestMemory, needed*5/4+20<<20))
	runtime.AddCleanup(new(*byte), func(struct{}) { limitMemory() }, struct{}{}) // again after the next collection
}
