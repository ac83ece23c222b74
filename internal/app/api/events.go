package api

import (
	"context"
	"encoding/json/v2"
	"errors"
	"strconv"
	"time"

	"github.com/debitonce/debitonce/events"
	"github.com/debitonce/debitonce/internal/lib/admit"
	"github.com/debitonce/debitonce/problem"
)

// maxWait is under the idle limit of most load balancers.
const maxWait = 60

var errManyPolls = problem.New(problem.Unavailable, "too many requests are waiting for events; retry")

func (s *Server) eventRoutes() []route { return []route{{"GET /v1/events", s.listEvents}} }

// Feed returns the feed that the API serves. Closing it answers the requests that wait for events.
func (s *Server) Feed() *events.Feed { return s.feed }

type eventView struct {
	ID     string      `json:"id"`
	Type   events.Type `json:"type"`
	At     time.Time   `json:"at"`
	By     string      `json:"by"`
	Cursor string      `json:"cursor"`
	// Data is a transfer, a hold or an account.
	Data any `json:"data"`
}

func eventOf(e *events.Event) eventView {
	view := eventView{ID: e.ID, Type: e.Type, At: e.At, By: e.By, Cursor: e.Cursor}
	switch {
	case e.Transfer != nil:
		view.Data = transferOf(e.Transfer)
	case e.Hold != nil:
		view.Data = holdOf(e.Hold)
	default:
		view.Data = accountOf(*e.Account)
	}
	return view
}

// WebhookBody renders an event as the API shows it, with its book if that has a name,
// and with its time also under the name that Standard Webhooks gives it.
func WebhookBody(book string) func(*events.Event) ([]byte, error) {
	return func(e *events.Event) ([]byte, error) {
		return json.Marshal(struct {
			eventView
			Book      string    `json:"book,omitempty"`
			Timestamp time.Time `json:"timestamp"`
		}{eventOf(e), book, e.At})
	}
}

type eventsView struct {
	Events []eventView `json:"events"`
	Next   string      `json:"next"`
}

func (s *Server) listEvents(c *call) error {
	q := c.query("after", "limit", "wait")
	limit := q.limit()
	wait, err := strconv.ParseFloat(q.values.Get("wait"), 64)
	if inRange := wait >= 0 && wait <= maxWait; q.values.Has("wait") && (err != nil || !inRange) {
		q.refuse("wait must be a number of seconds from 0 to %d", maxWait)
	}
	if q.err != nil {
		return q.err
	}
	// While it waits, for the numbering or for an event, it leaves its turn among the reads to others.
	ctx := admit.WithAside(c.context(), func(wait func() error) error {
		c.endRead()
		if !s.polls.TryAcquire(1) {
			return errManyPolls
		}
		defer s.polls.Release(1)
		if err := wait(); err != nil {
			return err
		}
		return c.beginRead(s.reads.single)
	})
	read := func(after string) (events.Page, error) {
		if err := c.share.TakeNow((limit - defaultPage) * 2 * listedBytes); err != nil {
			return events.Page{}, err
		}
		return s.feed.Read(ctx, after, limit)
	}
	page, err := read(q.values.Get("after"))
	if err == nil && len(page.Events) == 0 && wait > 0 {
		c.share.Release()
		waiting, cancel := context.WithTimeout(ctx, time.Duration(wait*float64(time.Second)))
		defer cancel()
		switch err = admit.Aside(ctx, func() error { return s.feed.Wait(waiting, page.Next) }); {
		case err == nil:
			if _, err = s.authenticate(c, false); err == nil { // The key may have been revoked meanwhile.
				page, err = read(page.Next)
			}
		case waiting.Err() != nil || errors.Is(err, events.ErrClosed):
			err = nil
		}
	}
	if err != nil {
		return err
	}
	view := eventsView{Events: make([]eventView, len(page.Events)), Next: page.Next}
	for i := range page.Events {
		view.Events[i] = eventOf(&page.Events[i])
	}
	return c.ok(&view)
}
