package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// PgBouncer is a pooler in transaction mode for every database of one server.
type PgBouncer struct{ *Server }

var pgBouncerSigns = signs{ready: regexp.MustCompile(`process up`), stop: syscall.SIGINT, crash: syscall.SIGKILL}

// Round robin gives each transaction another server connection, which exposes
// any reliance on session state.
const pgBouncerConfig = `[databases]
* = host=%[1]s port=%[2]d

[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]d
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
server_round_robin = 1
default_pool_size = 40
max_client_conn = 1000
log_connections = 0
log_disconnections = 0
`

// StartPgBouncer starts a pooler in front of p. The settings are further lines for its file.
func (p *Postgres) StartPgBouncer(ctx context.Context, settings ...string) (*PgBouncer, error) {
	server, err := newServer("pgbouncer", pgBouncerSigns)
	if err != nil {
		return nil, err
	}
	server.args = []string{"pgbouncer.ini"}
	write := func(name, text string) error {
		return os.WriteFile(filepath.Join(server.dir, name), []byte(text), 0o644) // as root, another user reads it
	}
	err = server.start(ctx, func() error {
		return errors.Join(
			server.dropRoot(),
			write("pgbouncer.ini", fmt.Sprintf(pgBouncerConfig, loopback, p.port, server.port)+strings.Join(settings, "\n")),
			write("users.txt", `"postgres" ""`+"\n"),
		)
	})
	if err != nil {
		return nil, err
	}
	return &PgBouncer{server}, nil
}

// Close reports a pooler that ended by itself, as those before 1.21 can while a query is being cancelled.
func (b *PgBouncer) Close() (err error) {
	select {
	case <-b.process.Exited():
		if log := b.Output(); b.process.cmd.ProcessState.ExitCode() > 0 {
			err = fmt.Errorf("PgBouncer failed. Its log ends:\n%s", log[max(len(log)-1000, 0):])
		}
	default:
	}
	return errors.Join(err, b.Server.Close())
}

// URL names the database postgres through the pooler.
func (b *PgBouncer) URL() string { return postgresURL(b.Addr()) }
