import { Failure } from '#libs/runtime';

/** The guest has an agent, which is set to run no commands. Its words fit in a health check's reason. */
export class ExecBlocked extends Failure {
  constructor() {
    super(
      'The guest agent blocks guest-exec, as it does by default on RHEL and its kin. Allow guest-exec and ' +
        'guest-exec-status in the guest (there, in /etc/sysconfig/qemu-ga), and restart qemu-guest-agent.',
    );
  }
}
