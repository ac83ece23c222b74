package main

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
	storage "github.com/gofiber/storage/redis/v3"
)

// serveFiber is the bare handler behind Fiber's idempotency middleware. Its lock
// is the default one, in memory, which is the quickest and holds in one process only.
func (c *child) serveFiber(ctx context.Context) error {
	var runs atomic.Int64
	body := []byte(c.Body)
	app := fiber.New()
	app.Use(idempotency.New(idempotency.Config{
		// Under its default name, X-Idempotency-Key, it would let every request through unguarded.
		KeyHeader: keyHeader,
		KeyScope:  func(request fiber.Ctx) string { return request.Get(callerHeader) },
		Storage:   storage.NewFromConnection(c.redis),
	}))
	app.Get(runsPath, func(request fiber.Ctx) error { return request.SendString(strconv.FormatInt(runs.Load(), 10)) })
	app.Post(transfersPath, func(request fiber.Ctx) error {
		runs.Add(1)
		request.Set("Content-Type", "application/json")
		return request.Status(c.Status).Send(body)
	})
	listener, err := listen()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	if err := app.Listener(listener, fiber.ListenConfig{DisableStartupMessage: true}); ctx.Err() == nil {
		return err
	}
	return nil
}
