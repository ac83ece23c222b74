package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"

	"github.com/debitonce/debitonce/internal/testenv/servers"
	"github.com/debitonce/debitonce/sql/postgres"
)

// size is how much data the rows use.
type size struct {
	Payers, MostClients, FewEntries, ManyEntries, Stored, Imported, Huge, ManyAccounts int
}

var (
	fullSize = size{Payers: 10_000, MostClients: 256, FewEntries: 1000, ManyEntries: 1_000_000, Stored: 100_000, Imported: 500_000, Huge: 5_000_000, ManyAccounts: 1_000_000}
	tinySize = size{Payers: 100, MostClients: 4, FewEntries: 200, ManyEntries: 500, Stored: 500, Imported: 500, Huge: 2000, ManyAccounts: 400}
)

// lab is what all trials share: the servers, the binary, and databases to copy.
type lab struct {
	*options
	cleanups
	size        size
	dir, binary string
	description string
	postgres    *servers.Postgres
	redis       *servers.Redis
	admin       *sqlx.DB
	keys        *redis.Client
	templates   map[location]bool
	bestPools   map[string]int
}

// cleanups run in reverse order.
type cleanups []func() error

func (c *cleanups) later(f func() error) { *c = append(*c, f) }

func (c *cleanups) close() (err error) {
	for _, f := range slices.Backward(*c) {
		err = errors.Join(err, f())
	}
	*c = nil
	return err
}

func openLab(ctx context.Context, o *options) (*lab, error) {
	l := &lab{options: o, size: fullSize, templates: map[location]bool{}, bestPools: map[string]int{}}
	if o.tiny {
		l.size = tinySize
	}
	for _, step := range []func(context.Context) error{l.build, l.startPostgres, l.startRedis} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, l.close())
		}
	}
	return l, nil
}

func (l *lab) build(ctx context.Context) (err error) {
	if l.dir, err = os.MkdirTemp("", "debitonce-bench-"); err != nil {
		return err
	}
	l.later(func() error { return os.RemoveAll(l.dir) })
	root, err := filepath.Abs("..")
	if err != nil {
		return err
	}
	l.binary = filepath.Join(l.dir, "debitonce")
	cmd := exec.CommandContext(ctx, "go", "build", "-o", l.binary)
	if l.profiles != "" {
		overlay, err := l.profileOverlay(root)
		if err != nil {
			return err
		}
		cmd.Args = append(cmd.Args, "-overlay", overlay)
	}
	cmd.Dir, cmd.Args = root, append(cmd.Args, "./cmd/debitonce")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // As it is released. With cgo, each thread's 8 MiB of stack would count against a memory cap.
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build debitonce (run this in the directory bench): %w\n%s", err, out)
	}
	return nil
}

// profileOverlay makes the build add profile.go to the binary, which has no profiler of its own.
func (l *lab) profileOverlay(root string) (string, error) {
	path := filepath.Join(l.dir, "overlay.json")
	overlay := fmt.Appendf(nil, `{"Replace":{%q:%q}}`, root+"/cmd/debitonce/bench_profile.go", root+"/bench/profile.go")
	return path, errors.Join(os.MkdirAll(l.profiles, 0o755), os.WriteFile(path, overlay, 0o600))
}

func (l *lab) startPostgres(ctx context.Context) (err error) {
	settings := []string{"shared_buffers=1GB", "max_wal_size=4GB", "fsync=on"}
	if l.tiny {
		settings = []string{"fsync=off"}
	}
	if l.postgres, err = servers.StartPostgres(ctx, settings...); err != nil {
		return err
	}
	l.later(l.postgres.Close)
	if l.admin, err = postgres.Open(ctx, l.postgres.URL()+"&socket_timeout=0"); err != nil {
		return err
	}
	l.later(l.admin.Close)
	var version string
	err = l.admin.GetContext(ctx, &version, `SELECT split_part(current_setting('server_version'), ' ', 1)`)
	l.description = fmt.Sprintf("%d cores, %s/%s, %s, %d payers, %d x %s a row. PostgreSQL %s (%s)",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), l.size.Payers, l.rounds, l.length, version, strings.Join(settings, ", "))
	return err
}

func (l *lab) startRedis(ctx context.Context) (err error) {
	if l.redis, err = servers.StartRedis(ctx); err != nil {
		return err
	}
	l.later(l.redis.Close)
	l.keys = redis.NewClient(&redis.Options{Addr: l.redis.Addr()})
	l.later(l.keys.Close)
	info := l.keys.InfoMap(ctx, "server")
	l.description += ", Redis " + info.Item("Server", "redis_version") + "."
	return info.Err()
}
