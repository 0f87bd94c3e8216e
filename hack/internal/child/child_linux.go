// Package child keeps the programs that a test starts from outliving it.
package child

import (
	"os/exec"
	"syscall"
)

// EndWithParent has the kernel kill the command when this process ends, however it ends.
func EndWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
