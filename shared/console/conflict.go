package console

import (
	"context"

	"github.com/laufwerk/laufwerk/shared/app/ops"
	"github.com/laufwerk/laufwerk/shared/fault"
)

// resolveConflict takes the pick from the button's address, since the form's fields are those of the whole list.
func resolveConflict(ctx context.Context, v *visit) error {
	query := v.r.URL.Query()
	if query.Get("key") == "" {
		return fault.New(fault.Invalid, "no conflict is named")
	}
	pick := ops.Pick{Key: query.Get("key"), Winner: query.Get("winner"), ConflictID: query.Get("conflict")}
	started, err := v.ops.Failures.Resolve(ctx, v.r.PathValue("job"), pick)
	return v.toTransfers("job="+v.r.PathValue("job"), started[:min(len(started), 1)], err)
}
