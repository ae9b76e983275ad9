import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type AdminStatusView, FOLLOWERS, routes } from '#libs/contract';
import { In, type Input, Serve } from '../http/serve';
import { patiently } from '../reads';
import { HANDLES } from './followers';

@Controller()
export class AdminController {
  constructor(private readonly platform: Platform) {}

  @Serve(routes.adminStatus)
  status(@In() _input: Input<typeof routes.adminStatus>): Promise<AdminStatusView> {
    return patiently(this.standing());
  }

  @Serve(routes.rebuild)
  rebuild(@In() { body: { followers = FOLLOWERS } }: Input<typeof routes.rebuild>): Promise<AdminStatusView> {
    const discarded = [...new Set(followers)].map((name) => HANDLES[name].discard(this.platform));
    return patiently(Promise.all(discarded).then(() => this.standing()));
  }

  private async standing(): Promise<AdminStatusView> {
    const followers = await Promise.all(
      FOLLOWERS.map(async (name) => ({ name, position: await HANDLES[name].position(this.platform) })),
    );
    return { position: this.platform.replica.cluster.position, followers, verifying: null };
  }
}
