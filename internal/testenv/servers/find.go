package servers

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
)

// ErrNotInstalled is wrapped by the error for a program that cannot be found.
var ErrNotInstalled = errors.New("not installed")

// offPath is where Debian, Red Hat and Homebrew put servers that they do not
// put on PATH. scripts/install.sh looks in the same places.
var offPath = []string{
	"/usr/lib/postgresql/[1-9][0-9]/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/usr/sbin",
}

// find returns the path of a program: the one on PATH, or else the newest.
func find(program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	for _, dir := range offPath {
		if paths, _ := filepath.Glob(filepath.Join(dir, program)); len(paths) > 0 {
			return slices.Max(paths), nil
		}
	}
	return "", fmt.Errorf("%s is %w (scripts/install.sh installs it)", program, ErrNotInstalled)
}
