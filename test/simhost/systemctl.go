package simhost

import (
	"errors"
	"fmt"
	"os"
	"path"
)

// systemctl knows no processes: a unit is running exactly if it has a file.
func (h *Host) systemctl(args ...string) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch args[0] {
	case "reboot":
		if !h.stopping {
			h.stopping = true
			h.rebootRequested <- struct{}{}
		}
		return nil, nil
	case "is-system-running":
		if h.stopping {
			return []byte("stopping\n"), errors.New("exit status 1")
		}
		return []byte("running\n"), nil
	case "show":
		return h.showUnit(args[len(args)-1]), nil
	case "daemon-reload", "reload-or-restart", "restart", "stop", "reset-failed":
		return nil, nil
	default:
		return nil, fmt.Errorf("systemctl %s is not simulated", args[0])
	}
}

func (h *Host) showUnit(name string) []byte {
	load, active := "not-found", "inactive"
	for _, dir := range []string{"/etc/systemd/system", "/usr/lib/systemd/system"} {
		file := h.Path(path.Join(dir, name))
		if _, err := os.Lstat(file); err != nil {
			continue
		}
		load, active = "loaded", "active"
		if target, _ := os.Readlink(file); target == os.DevNull {
			load = "masked"
		} else if target != "" {
			name = path.Base(target)
		}
		break
	}
	return fmt.Appendf(nil, "Id=%s\nLoadState=%s\nActiveState=%s\n", name, load, active)
}
