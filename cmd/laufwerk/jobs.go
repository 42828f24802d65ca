package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/laufwerk/laufwerk/cmd/laufwerk/client"
	"github.com/laufwerk/laufwerk/shared/api"
)

var jobColumns = columns[api.Job]{"JOB,KIND,STATE,NEXT RUN,WATERMARK,OPEN FAILURES,FAILING", func(j api.Job) []string {
	state, failures := "active", strconv.Itoa(j.OpenFailures)
	if j.Paused {
		state = "paused"
	}
	if j.MoreFailures {
		failures += "+"
	}
	return []string{j.ID, string(j.Kind), state, timeText(j.NextRunAt), j.Watermark.String(), failures, fmt.Sprintf("%.100s", j.Failing)}
}}

type jobsCommand struct{}

func (jobsCommand) Help() string { return examples("laufwerk jobs", "laufwerk jobs --json") }

func (jobsCommand) Run(ctx context.Context, t *terminal, server *client.Client) error {
	return jobColumns.fetch(ctx, t, server, client.To(http.MethodGet, "jobs"), math.MaxInt)
}

// jobAction is a command that has the name of its route below a job.
type jobAction struct {
	Job string `arg:"" help:"The job's ID."`
}

func (jobAction) Help() string {
	return examples("laufwerk pause contacts", "laufwerk resume contacts")
}

func (c *jobAction) Run(ctx context.Context, line *kong.Context, t *terminal, server *client.Client) error {
	return jobColumns.call(ctx, t, server, client.To(http.MethodPost, "jobs", c.Job, line.Selected().Name))
}

var failureColumns = columns[api.Failure]{"KEY,ATTEMPTS,PARKED,FAILED AT,ERROR", func(f api.Failure) []string {
	return []string{f.Key, strconv.Itoa(f.Attempts), strconv.FormatBool(f.Parked), timeText(f.FailedAt), f.Error}
}}

type failuresCommand struct {
	Job      string `arg:"" help:"The job's ID."`
	Key      string `arg:"" optional:"" help:"Show this failure, with its record."`
	Retry    bool   `xor:"action" help:"Try all of them again now, parked or not."`
	Rerun    bool   `xor:"action" help:"Transfer the record of the key again now."`
	Dismiss  bool   `xor:"action" help:"Close the failure of the key without delivering it."`
	Winner   string `xor:"action" placeholder:"JOB" help:"Resolve the conflict of the key in favour of this job of the two-way pair."`
	Conflict string `placeholder:"ID" help:"With --winner: only if the conflict is still the one with this ID."`
	Limit    limit  `default:"100" help:"How many to list."`
	waiting
}

func (failuresCommand) Help() string {
	return examples("laufwerk failures contacts", "laufwerk failures contacts 42",
		"laufwerk failures contacts --retry --wait", "laufwerk failures contacts 42 --rerun", "laufwerk failures contacts 42 --dismiss",
		"laufwerk failures contacts 42 --winner contacts-back --conflict ID")
}

func (c *failuresCommand) Run(ctx context.Context, t *terminal, server *client.Client) error {
	switch {
	case c.Retry && c.Key != "":
		return errors.New("--retry takes up all of a job's failures; for one: laufwerk failures JOB KEY --rerun")
	case c.Retry:
		return c.start(ctx, t, server, client.To(http.MethodPost, "jobs", c.Job, "failures", "retry"))
	case c.Dismiss && c.Key == "":
		return errors.New("--dismiss needs the key of a failure")
	case c.Rerun && c.Key == "":
		return errors.New("--rerun needs the key of a failure; for all: laufwerk failures JOB --retry")
	case c.Winner != "" && c.Key == "":
		return errors.New("--winner needs the key of a conflict")
	case c.Winner == "" && c.Conflict != "":
		return errors.New("--conflict goes with --winner")
	case c.Winner != "":
		body := api.ResolveRequest{Key: api.Text(c.Key), Winner: c.Winner, ConflictID: c.Conflict}
		return c.startAll(ctx, t, server, client.To(http.MethodPost, "jobs", c.Job, "failures", "resolve").JSON(body))
	case c.Rerun:
		body := api.RerunFailuresRequest{Keys: []api.Text{api.Text(c.Key)}}
		return c.startAll(ctx, t, server, client.To(http.MethodPost, "jobs", c.Job, "failures", "rerun").JSON(body))
	case c.Dismiss:
		if err := server.Copy(ctx, io.Discard, client.To(http.MethodDelete, "jobs", c.Job, "failure").Where("key", c.Key)); err != nil {
			return err
		}
		t.say("The failure of %s is dismissed.", c.Key)
		return t.result(map[string]string{"dismissed": c.Key})
	case c.Key == "":
		return failureColumns.fetch(ctx, t, server, client.To(http.MethodGet, "jobs", c.Job, "failures"), c.Limit)
	}
	f, err := client.Call[api.Failure](ctx, server, client.To(http.MethodGet, "jobs", c.Job, "failure").Where("key", c.Key))
	if err != nil {
		return err
	}
	t.fields("Key", f.Key, "Error", f.Error, "Attempts", strconv.Itoa(f.Attempts), "Parked", strconv.FormatBool(f.Parked),
		"Failed", timeText(f.FailedAt), "Entry", f.Entry, "Conflict", f.ConflictID, "Record", compact(f.Data))
	return t.result(f)
}
