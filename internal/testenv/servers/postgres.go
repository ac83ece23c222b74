package servers

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// Postgres is a private PostgreSQL server with fsync on. Its superuser,
// postgres, needs no password.
type Postgres struct{ *Server }

// SIGQUIT ends every backend at once with no checkpoint, so the next start is
// a crash recovery. SIGKILL would leave the backends and shared memory behind.
var postgresSigns = signs{
	ready: regexp.MustCompile(`database system is ready to accept`),
	stop:  syscall.SIGINT,
	crash: syscall.SIGQUIT,
}

// StartPostgres starts an empty server. Each setting is "name=value".
func StartPostgres(ctx context.Context, settings ...string) (*Postgres, error) {
	return startPostgres(ctx, settings, "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
}

// startPostgres fills a data directory by running tool, and starts a server on it.
func startPostgres(ctx context.Context, settings []string, tool string, args ...string) (*Postgres, error) {
	server, err := newServer("postgres", postgresSigns)
	if err != nil {
		return nil, err
	}
	p := &Postgres{server}
	p.args = []string{"-D", "data", "-h", loopback, "-p", strconv.Itoa(p.port), "-k", "", "-c", "max_connections=600"}
	for _, setting := range settings {
		p.args = append(p.args, "-c", setting)
	}
	err = p.start(ctx, func() error {
		if err := p.dropRoot(); err != nil {
			return err
		}
		_, err := p.tool(ctx, tool, append(args, "--pgdata=data")...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// URL names the database postgres on this server.
func (p *Postgres) URL() string { return postgresURL(p.Addr()) }

func postgresURL(addr string) string {
	return "postgres://postgres@" + addr + "/postgres?sslmode=disable"
}

// StartStandby starts a synchronous standby: once it returns, p acknowledges
// no commit that the standby has not flushed. To fail over, Crash p and
// Promote the standby, which can then start a standby of its own.
func (p *Postgres) StartStandby(ctx context.Context, settings ...string) (*Postgres, error) {
	standby, err := startPostgres(ctx, settings, "pg_basebackup", "--dbname="+p.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if err != nil {
		return nil, err
	}
	err = p.awaitStandbys(ctx, "*")
	if err == nil {
		err = p.until(ctx, "SELECT count(*) > 0 FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'")
	}
	if err != nil {
		_ = standby.Close()
		return nil, err
	}
	return standby, nil
}

// Promote makes a standby a primary, and returns once it takes writes.
func (p *Postgres) Promote(ctx context.Context) error {
	if err := p.awaitStandbys(ctx, ""); err != nil {
		return err
	}
	_, err := p.query(ctx, "SELECT pg_promote(wait => false)")
	if err != nil {
		return err
	}
	return p.until(ctx, "SELECT NOT pg_is_in_recovery()")
}

func (p *Postgres) awaitStandbys(ctx context.Context, names string) error {
	if _, err := p.query(ctx, "ALTER SYSTEM SET synchronous_standby_names = '"+names+"'"); err != nil {
		return err
	}
	return p.Signal(syscall.SIGHUP)
}

func (p *Postgres) until(ctx context.Context, condition string) error {
	return until(ctx, condition, func() (bool, error) {
		answer, err := p.query(ctx, condition)
		return answer == "t", err
	})
}

func (p *Postgres) query(ctx context.Context, sql string) (string, error) {
	return p.tool(ctx, "psql", "--no-psqlrc", "--no-align", "--tuples-only", "--dbname="+p.URL(), "--command="+sql)
}

// tool runs a program of the same PostgreSQL version as the server.
func (p *Postgres) tool(ctx context.Context, name string, args ...string) (string, error) {
	server, err := filepath.EvalSymlinks(p.path)
	if err != nil {
		return "", err
	}
	out, err := p.command(ctx, filepath.Join(filepath.Dir(server), name), args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
