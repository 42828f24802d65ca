package api

import (
	"context"

	"github.com/laufwerk/laufwerk/shared/app/ops"
)

// ResolveRequest picks the side that wins a conflict.
type ResolveRequest struct {
	Key        Text   `json:"key" doc:"The key of the open failure."`
	Winner     string `json:"winner" minLength:"1" doc:"The job whose source has the values that are to stay."`
	ConflictID string `json:"conflictId,omitempty" doc:"That of the failure as you have seen it. If it has other values by now, the answer is 409."`
}

type resolveInput struct {
	JobPath
	Repeatable
	Body ResolveRequest
}

func resolveConflict(ctx context.Context, in *resolveInput) (List[*Entry], error) {
	pick := ops.Pick{Key: string(in.Body.Key), Winner: in.Body.Winner, ConflictID: in.Body.ConflictID}
	return startedEntries(in.ops(ctx).Failures.Resolve(ctx, in.Job, pick))
}
