package servers

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

// Redis is a private Redis server. It saves nothing by itself, so a restart
// wipes it; after a SAVE, a restart brings that snapshot back.
type Redis struct{ *Server }

var redisSigns = signs{
	ready: regexp.MustCompile(`Ready to accept connections|\+monitor master`),
	stop:  syscall.SIGTERM,
	crash: syscall.SIGKILL,
}

// StartRedis starts an empty server. The args go to redis-server: "--maxmemory", "8mb".
func StartRedis(ctx context.Context, args ...string) (*Redis, error) {
	return startRedis(ctx, `save ""`, args...)
}

func startRedis(ctx context.Context, config string, args ...string) (*Redis, error) {
	server, err := newServer("redis-server", redisSigns)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(server.dir, "redis.conf")
	server.args = append([]string{file, "--bind", loopback, "--port", strconv.Itoa(server.port)}, args...)
	if err := server.start(ctx, func() error { return os.WriteFile(file, []byte(config+"\n"), 0o600) }); err != nil {
		return nil, err
	}
	return &Redis{server}, nil
}

// URL is the server's redis:// URL.
func (r *Redis) URL() string { return "redis://" + r.Addr() }
