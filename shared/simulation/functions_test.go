package simulation_test

import (
	"context"
	"net/http"

	"github.com/laufwerk/laufwerk/shared/app/server"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/trigger"
)

// thisRelease is a release. infra/with-last-release compiles a copy of this file against the last one.
type thisRelease struct{ *server.Server }

func openThisRelease(p platform.Platform) thisRelease { return thisRelease{server.New(p)} }

func (r thisRelease) sweep(ctx context.Context) error { return r.App.Sweep(ctx) }

func (r thisRelease) triggers() http.Handler { return trigger.New(r.Store, r.Documents, r.Queue) }

func (r thisRelease) apply(ctx context.Context, text string) error {
	_, err := r.Queue.Apply(ctx, []byte(text))
	return err
}

func (r thisRelease) setPaused(ctx context.Context, job string, paused bool) error {
	return r.Queue.SetPaused(ctx, job, paused)
}

func (r thisRelease) start(ctx context.Context, job, runType, key string) error {
	doc, err := r.Documents.Current(ctx)
	if err == nil {
		_, err = r.Queue.Start(ctx, queue.Request{Document: doc, Job: doc.Job(job), Type: queue.Type(runType), Params: queue.Params{Key: key}})
	}
	return err
}
