import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type AdminStatusView, type ClockView, FOLLOWERS, routes, type VerificationView } from '#libs/contract';
import { ApiProblem } from '../http/problems';
import { hangUpSignal, In, type Input, Serve } from '../http/serve';
import { withPostgresTimeout } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { acceptedMark, clockView, managerReading } from './clock';
import { FOLLOWER_CONTROLS } from './followers';
import { Verification } from './verification';

@Controller()
export class AdminController {
  private verification: Verification | undefined;

  constructor(
    private readonly commands: Commands,
    private readonly platform: Platform,
  ) {}

  @Serve(routes.adminStatus)
  status(@In() _input: Input<typeof routes.adminStatus>): Promise<AdminStatusView> {
    return withPostgresTimeout(this.followerStatus());
  }

  @Serve(routes.getClock)
  async clock(@In() _input: Input<typeof routes.getClock>): Promise<ClockView> {
    return clockView(await managerReading(this.platform), this.platform.replica.cluster.head.at);
  }

  @Serve(routes.acceptClock)
  async acceptClock(@In() input: Input<typeof routes.acceptClock>): Promise<ClockView> {
    const { cluster } = this.platform.replica;
    const reading = await managerReading(this.platform);
    const clock = acceptedMark(reading, Math.max(cluster.head.at, reading.mark.at));
    await this.commands.send('cluster', input, { type: 'SetClock', clock });
    return clockView(await managerReading(this.platform), cluster.head.at);
  }

  @Serve(routes.rebuild)
  rebuild(@In() { body: { followers = FOLLOWERS } }: Input<typeof routes.rebuild>): Promise<AdminStatusView> {
    const discarded = [...new Set(followers)].map((name) => FOLLOWER_CONTROLS[name].discard(this.platform));
    return withPostgresTimeout(Promise.all(discarded).then(() => this.followerStatus()));
  }

  /** One at a time, since each holds a cluster of its own in memory. It ends if its caller hangs up. */
  @Serve(routes.verify)
  verify(@In() input: Input<typeof routes.verify>): Promise<VerificationView> {
    if (this.verification) throw new ApiProblem('conflict', 'a verification is under way on this gateway');
    this.verification = new Verification(this.platform, hangUpSignal(input));
    return this.verification.run().finally(() => (this.verification = undefined));
  }

  private async followerStatus(): Promise<AdminStatusView> {
    const followers = await Promise.all(
      FOLLOWERS.map(async (name) => ({ name, position: await FOLLOWER_CONTROLS[name].position(this.platform) })),
    );
    return {
      position: this.platform.replica.cluster.position,
      followers,
      verifying: this.verification?.position ?? null,
    };
  }
}
